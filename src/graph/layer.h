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

// Describes one of a layer's weight blobs. The model allocates and fills it.
struct WeightSpec {
  Shape shape;
  Filler filler;
  bool learned = true;         // False for statistics, which the solver never touches.
  std::vector<double> values;  // First values, which override the filler unless there are none.
  std::optional<float> lr_mult, decay_mult;  // These override the prototxt's multipliers.
};

// What a layer produces and needs, given the shapes of its bottoms.
struct Signature {
  std::vector<Shape> tops;
  std::vector<WeightSpec> weights;
  int64_t multiply_adds = 0;  // Counts convolutions by the direct method, and matrix products.
  // The shapes of state that lasts from one batch to the next, such as an LSTM's. The model owns
  // that state, snapshots save it, and it is zeroed at the start and whenever its shape changes.
  std::vector<Shape> carried;
};

// What a layer is for, where a report or a warning needs to know.
enum class Purpose {
  kOther,
  kShiftsOrScales,  // The layer maps its bottom to another range of values.
  kGivesProbabilities,
  kEnlarges,  // The layer upsamples, so its weights may be a fixed interpolation.
};

// How a layer compares the scores in its first bottom with the labels in its second.
struct Judging {
  int axis;
  std::optional<int> ignored_label;
};

// A layer holds its settings and nothing else, and never changes once it is made. One class serves
// every device and type. Its constructor takes a LayerConfig and checks the settings. A layer's
// errors say only what is wrong, because the caller adds the file, the line and the layer's name.
class Layer : public OperationDescriptor {
 public:
  // Checks the bottoms' shapes, and returns the shapes of the tops and the weights.
  virtual Signature Infer(std::span<const Shape> bottoms) const = 0;

  // What the planner may assume about this layer. The traits may depend on how many axes the
  // bottoms have, but not on their sizes.
  virtual Traits traits(std::span<const Shape> /*bottoms*/) const { return {}; }

  // The RUN phase leaves out every layer that needs labels.
  virtual bool needs_labels() const { return false; }

  virtual Purpose purpose() const { return Purpose::kOther; }
  virtual std::optional<Judging> judging() const { return {}; }

  // Returns the error message for a fault that one of this layer's kernels reported.
  virtual std::string Explain(const Frame& /*frame*/, const Fault& fault) const {
    return Text("cannot use the value ", fault.value, " at index ", fault.index);
  }

  // Rewrites the blobs of a weights file before they are loaded, for forks that store them in
  // another order or form. `shapes` are the shapes of this layer's weights.
  virtual void Reinterpret(StoredBlobs& /*stored*/, std::span<const Shape> /*shapes*/) const {}

  // Whether a weights file of an earlier release may hold a factor for this layer, which has no
  // weights today. Such a factor is applied and saved again, but never learned.
  virtual bool takes_stored_factor() const { return false; }

  // Writes the first values of an input layer's top, when the model is built.
  virtual void InitializeTop(Device& /*device*/, size_t /*index*/, const Tensor& /*top*/) const {}

  // Returns the source of a data layer's batches, and null for any other layer.
  virtual DataSource* source() const { return nullptr; }

  // Returns a copy of this layer that overrides use_global_stats, or null if the layer keeps no
  // running statistics. nullopt restores the prototxt's value.
  virtual std::shared_ptr<const Layer> WithGlobalStatistics(std::optional<bool> /*global*/) const {
    return nullptr;
  }
};

// The base of layers that prepare nothing ahead of a run, which is most of them. Its functions
// mean what those of Operation do.
class SimpleLayer : public Layer {
 public:
  virtual std::vector<Workspace> Workspaces(const Frame& /*frame*/) const { return {}; }
  virtual std::vector<Shape> ChooseShapes(const Frame& /*frame*/) const { return {}; }
  virtual void Forward(const Frame& frame) const = 0;
  virtual void Backward(const Frame& /*frame*/) const {}

  std::unique_ptr<Operation> Prepare(const Frame& frame) const final;
};

}  // namespace crema
