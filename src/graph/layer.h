#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "graph/filler.h"
#include "graph/layer_config.h"
#include "graph/operation.h"
#include "graph/traits.h"

namespace google::protobuf {
template <class Element>
class RepeatedPtrField;
}  // namespace google::protobuf

namespace crema {
namespace proto {
class BlobProto;
}

using StoredBlobs = google::protobuf::RepeatedPtrField<proto::BlobProto>;

struct WeightSpec {
  Shape shape;
  Filler filler;
  bool learned = true;         // False for statistics, which the solver never touches.
  std::vector<double> values;  // If there are any, they take the filler's place.
};

struct Signature {
  std::vector<Shape> tops;
  std::vector<WeightSpec> weights;
  int64_t multiply_adds = 0;  // Of its matrix products and convolutions, by the direct method.
};

// A layer is written once, for every device and type. Its constructor takes a LayerConfig and
// checks the settings. Whatever it throws gets the file, line and layer put before it.
class Layer : public Operation {
 public:
  // Checks the bottoms' shapes, and gives those of the tops and the weights.
  virtual Signature Infer(std::span<const Shape> bottoms) const = 0;

  // They may depend on how many axes the bottoms have, but not on their sizes.
  virtual Traits traits(std::span<const Shape> /*bottoms*/) const { return {}; }

  // If so, the RUN phase leaves it out.
  virtual bool needs_labels() const { return false; }

  // Brings the blobs of a weights file into the layer's own form, before they are loaded. `shapes`
  // are those of its weights.
  virtual void Reinterpret(StoredBlobs& /*stored*/, std::span<const Shape> /*shapes*/) const {}

  // For data layers: how many records an epoch has, or 0. EndAfterOneEpoch cuts the batch that
  // passes the last of them short.
  virtual int64_t CountRecords() { return 0; }
  virtual void EndAfterOneEpoch() {}

  // Copies the caller's data, and returns true, if the layer is one that reads from memory.
  virtual bool TakeArrays(std::span<const float> /*samples*/, std::span<const float> /*labels*/) {
    return false;
  }

  // What passes from one batch to the next, in device memory. Snapshots hold it.
  virtual std::vector<Tensor> carried() const { return {}; }

  // For layers that keep running statistics. Nothing means what the layer's settings say.
  virtual void UseGlobalStatistics(std::optional<bool> /*global*/) {}

  // For a layer that has no weights, but to which files of an earlier release give one factor. That
  // is applied and saved again, but never learned. Nets that share weights share it too.
  std::shared_ptr<std::optional<double>> stored_factor;
};

}  // namespace crema
