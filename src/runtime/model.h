// The net as the user declared it. Plans are made from a copy of its graph, so no pass changes its
// layers or their connections. Running a net does change the model in three ways: its shapes follow
// those of the inputs, a value gains a blob once it is exposed, and plans fill each layer's
// WeightCache. In int8, rounded filters may also replace the float weights.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/origin.h"
#include "graph/graph.h"
#include "graph/layer.h"
#include "runtime/blob.h"
#include "runtime/context.h"

namespace crema {
namespace proto {
class LayerParameter;
}
struct NetDefinition;
struct Model;

struct NetOptions {
  // False for inference, which lets the plan fold layers and forget values early.
  bool backward = true;
  // Blobs to keep readable, beside the inputs, outputs and losses.
  std::vector<std::string> keep;
  // Keeps every value, even those that a later layer replaces in place. Nothing is fused then,
  // and Backward overwrites no value.
  bool keep_all = false;
  // False if all the weights are about to be loaded. Until then they take no memory.
  bool fills = true;
  // A model of the same definition. The new model reads its weights, and allocates none.
  const Model* lender = nullptr;
  // For Caffe's APIs: a batch may be empty, a loss's weight is whatever its diff holds, and the
  // plans are for inference until Net::SetMode says otherwise.
  bool follows_caffe = false;
  // Whether to warn of settings that have no effect.
  bool warns = true;
  // This function is asked for each layer before the registry is. It returns null to decline.
  std::unique_ptr<Layer> (*make_layer)(const LayerConfig&) = nullptr;
};

// A weight blob, which several layers may share.
struct Weight {
  std::shared_ptr<Blob> blob;
  int owner = 0;  // The first layer that has it.
  float lr_mult = 1, decay_mult = 1;
  bool learned = true;
  Filler filler;
  // If set, these take the place of the blob, which is empty. See KeepOnlyRounded.
  std::shared_ptr<const std::vector<RoundedFilter>> rounded;
  uint64_t hash_before_rounding = 0;

  // The same `random` gives the same values on every device.
  void Fill(Device& device, const Random& random) const;
};

struct ModelLayer {
  std::string name;
  std::shared_ptr<const proto::LayerParameter> settings;  // Without its blobs.
  Origin origin;
  std::shared_ptr<const Layer> layer;  // In an outline, null if it could not be made.
  std::vector<Shape> weight_shapes;
  int64_t multiply_adds = 0;  // For the shapes that it was built with.
  bool is_known = true;       // False in an outline, if it or a bottom's shape is missing.

  std::vector<std::shared_ptr<Blob>> carried;  // See Signature.
  // Packed copies of its weights, for every plan.
  std::shared_ptr<WeightCache> cache = std::make_shared<WeightCache>();
  // Null unless Layer::takes_stored_factor. Nets that share weights share it too.
  std::shared_ptr<std::optional<double>> stored_factor;

  bool takes_factor() const { return stored_factor != nullptr; }
  std::optional<double> factor() const { return stored_factor ? *stored_factor : std::nullopt; }
  DataSource* source() const { return layer ? layer->source() : nullptr; }

  // Runs `body`, and names this layer, with its file and line, in any Error that it throws.
  template <class Body>
  decltype(auto) WithErrorContext(Body&& body) const {
    return origin.WithErrorContext(LayerSubject(name), body);
  }
};

struct Model {
  // Keeps the layers that the definition's state selects, checks them, and fills their weights.
  static Model Build(const NetDefinition& definition, const Context& context,
                     const NetOptions& options);

  // Builds as Build does, but allocates nothing. A missing file or module leaves shapes unknown.
  static Model Outline(const NetDefinition& definition, const NetOptions& options);
  // An Outline that also tolerates layers and fields that crema lacks. The caller must go on to
  // call RequireNoGaps.
  static Model OutlineAroundGaps(const NetDefinition& definition, const NetOptions& options);

  // Infers those layers' shapes again, from the blobs that enter them and those of reshapable
  // inputs, and gives the exposed tops theirs. An empty bottom is an error unless `may_be_empty`.
  // A layer whose tops may grow shapes them itself if it is `about_to_run`, and is not asked.
  void Reshape(LayerRange range, bool may_be_empty = false, bool about_to_run = false);

  // The shapes of a node's bottoms. An empty one is an error unless `may_be_empty`.
  std::vector<Shape> BottomShapes(const Node& node, bool may_be_empty) const;

  // Whether the caller, and not each backward run, writes this loss's weight to its diff.
  bool HasWeightInDiff(const Value& loss) const {
    return follows_caffe && loss.loss_weight != 0 && loss.last_gradient_reader < 0;
  }
  // Writes a loss's weight to its diff, if HasWeightInDiff.
  void FillLossWeight(const Value& value) const;

  // The tops of its Input layers, in order.
  std::vector<std::string> input_names() const;

  // Gives a value a blob, unless it has one. Plans must then be made again.
  void Expose(int value, const Context& context);
  // Exposes every value that crosses an end of the range. Returns whether any was not exposed
  // before.
  bool ExposeEnds(LayerRange range, const Context& context);
  // The memory of the exposed blobs and their diffs.
  size_t exposed_bytes(DType dtype) const;

  std::string name;
  bool keeps_all = false, follows_caffe = false;
  bool infers = false;       // Makes the plans leave out the gradients that the graph asks for.
  bool is_observed = false;  // For calibration. See Int8Use.
  std::vector<ModelLayer> layers;  // One for each of the graph's nodes.
  Graph graph;
  std::vector<Weight> weights;               // In Caffe's order, which a solver's state follows.
  std::vector<std::shared_ptr<Blob>> blobs;  // For each value. A hidden one may have none.
};

}  // namespace crema
