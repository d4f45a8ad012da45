#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "compat/blob_state.h"

namespace caffe::detail {

// A user's layer that can work on a net's own blobs, as it does in Caffe, and not on copies.
class LayerOnBlobs {
 public:
  using States = std::vector<std::shared_ptr<BlobState>>;

  virtual ~LayerOnBlobs() = default;

  // Called once. What the layer has put in its tops and its weights stays there.
  virtual void Attach(const States& bottoms, const States& tops, const States& weights,
                      std::function<void()> after_forward) const = 0;
  // When the net has taken another's weights.
  virtual void UseWeights(const States& weights) const = 0;
};

}  // namespace caffe::detail
