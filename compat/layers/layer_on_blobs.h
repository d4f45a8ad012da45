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

  // Makes the layer use the net's blobs, and is called once. Whatever the layer has put in its tops
  // and its weights stays there.
  virtual void Attach(const States& bottoms, const States& tops, const States& weights,
                      std::function<void()> after_forward) const = 0;
  // Gives the layer new weight blobs, after its net has begun to share another net's.
  virtual void UseWeights(const States& weights) const = 0;
};

}  // namespace caffe::detail
