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

// The names of a net in which, as Split layers see to, no value has two readers.
struct BlobNames {
  // It gives every name a blob, which takes no memory until it is used.
  explicit BlobNames(crema::Net& net);

  // The name's value once that layer has run, or -1.
  int ValueAfter(const BlobName& name, int layer) const;
  // After those layers' Backward, a name's diff is that of the earliest value that they gave one.
  void ShowDiff(const crema::Model& model, const BlobName& name, crema::LayerRange layers) const;

  std::vector<BlobName> all;
  // For each value: its name, or -1 for a loss that has none, and two layers. The last may be -1.
  std::vector<int> name_of, writer, reader;
};

}  // namespace caffe::detail
