#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "graph/fillers/filler.h"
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

class DataSource;

using StoredBlobs = google::protobuf::RepeatedPtrField<proto::BlobProto>;

struct WeightSpec {
  Shape shape;
  Filler filler;
  bool learned = true;         // False for statistics, which the solver never touches.
  std::vector<double> values;  // If there are any, they take the filler's place.
  std::optional<float> lr_mult, decay_mult;  // If given, they take the place of the prototxt's.
};

struct Signature {
  std::vector<Shape> tops;
  std::vector<WeightSpec> weights;
  int64_t multiply_adds = 0;  // Of its matrix products and convolutions, by the direct method.
  // State that lasts from one batch to the next. It starts as zeros, and again if its shape
  // changes. The model owns it, and snapshots hold it.
  std::vector<Shape> carried;
};

// What a layer is for, where a report or a warning needs to know.
enum class Purpose {
  kOther,
  kShiftsOrScales,  // It brings its bottom to another range.
  kGivesProbabilities,
  kEnlarges,  // Its weights may only interpolate.
};

// How a layer compares the scores in its first bottom with the labels in its second.
struct Judging {
  int axis;
  std::optional<int> ignored_label;
};

// A layer is its settings, and never changes. It is written once, for every device and type. Its
// constructor takes a LayerConfig and checks the settings. Whatever it throws gets the file, line
// and layer put before it.
class Layer : public OperationDescriptor {
 public:
  // Checks the bottoms' shapes, and gives those of the tops and the weights.
  virtual Signature Infer(std::span<const Shape> bottoms) const = 0;

  // They may depend on how many axes the bottoms have, but not on their sizes.
  virtual Traits traits(std::span<const Shape> /*bottoms*/) const { return {}; }

  // If so, the RUN phase leaves it out.
  virtual bool needs_labels() const { return false; }

  virtual Purpose purpose() const { return Purpose::kOther; }
  virtual std::optional<Judging> judging() const { return {}; }

  // The message for a fault that one of its kernels reported.
  virtual std::string Explain(const Frame& /*frame*/, const Fault& fault) const {
    return Text("cannot use the value ", fault.value, " at index ", fault.index);
  }

  // Brings the blobs of a weights file into the layer's own form, before they are loaded. `shapes`
  // are those of its weights.
  virtual void Reinterpret(StoredBlobs& /*stored*/, std::span<const Shape> /*shapes*/) const {}

  // Whether files of an earlier release give it one factor, though it has no weights. That is
  // applied and saved again, but never learned.
  virtual bool takes_stored_factor() const { return false; }

  // Gives an input's top its first values, when the model is built.
  virtual void InitializeTop(Device& /*device*/, size_t /*index*/, const Tensor& /*top*/) const {}

  // Where a data layer's batches come from.
  virtual DataSource* source() const { return nullptr; }

  // For a layer that keeps running statistics: a copy that overrides use_global_stats. nullopt
  // restores the prototxt's value.
  virtual std::shared_ptr<const Layer> WithGlobalStatistics(std::optional<bool> /*global*/) const {
    return nullptr;
  }
};

// A layer that has nothing to prepare, as most have. These are the calls of Operation.
class SimpleLayer : public Layer {
 public:
  virtual std::vector<Workspace> Workspaces(const Frame& /*frame*/) const { return {}; }
  virtual std::vector<Shape> ChooseShapes(const Frame& /*frame*/) const { return {}; }
  virtual void Forward(const Frame& frame) const = 0;
  virtual void Backward(const Frame& /*frame*/) const {}

  std::unique_ptr<Operation> Prepare(const Frame& frame) const final;
};

}  // namespace crema
