#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compat/blob_state.h"
#include "runtime/net.h"

namespace caffe::detail {

// In crema an in-place layer makes a new value, but in Caffe it overwrites the old. So a name may
// stand for several values, and the blob that the program sees is that of the last.
struct BlobName {
  std::string text;
  std::vector<int> values;  // In the order they are made.
  std::shared_ptr<BlobState> state;

  int shown() const { return values.back(); }
};

// The blob names of a net in which Split layers ensure that no value has two readers.
struct BlobNames {
  // Gives every name a blob, which takes no memory until it is used.
  explicit BlobNames(crema::Net& net);

  // Returns the value that `name` stands for once `layer` has run, or -1 if it has none yet.
  int ValueAfter(const BlobName& name, int layer) const;
  // After a backward run over `layers`, Caffe's blob would hold the diff of the earliest of the
  // name's values that got a gradient. This copies that diff to the blob that the program sees.
  void ShowDiff(const crema::Model& model, const BlobName& name, crema::LayerRange layers) const;

  std::vector<BlobName> all;
  // Indexed by value: the index of its name in `all` (-1 for an unnamed loss), the layer that
  // writes it, and the layer that reads it (-1 if none does).
  std::vector<int> name_of, writer, reader;
};

}  // namespace caffe::detail
