#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/int8/marking.h"
#include "runtime/model.h"
#include "runtime/plan_sequence.h"

namespace crema {

// A model, and the plans that run it.
class Net {
 public:
  struct Output {
    std::string name;
    const Blob& blob;
    float loss_weight;
  };

  // The definition's `state` selects the phase, level and stages.
  Net(const NetDefinition& definition, Context context, const NetOptions& options = {});
  Net(const Net&) = delete;
  Net& operator=(const Net&) = delete;

  const std::string& name() const { return model_.name; }
  const Context& context() const { return context_; }
  const Model& model() const { return model_; }
  // For a caller that lends the plans other blobs for a run.
  Model& mutable_model() { return model_; }

  // A top of an Input or DummyData layer. Reshaping it reshapes the net at the next run.
  Blob& input(const std::string& name);
  // The last blob with this name. Throws unless it is an input, an output, a loss or kept.
  Blob& blob(const std::string& name);
  // The blobs that no layer reads, in the order of their names.
  std::vector<Output> outputs() const;
  // The blobs of the first layer with this name. Throws if there is none.
  std::vector<std::shared_ptr<Blob>> weights(const std::string& layer) const;

  // Runs the net, and returns the sum of its weighted losses.
  double Forward() { return Forward(LayerRange{}); }
  // Runs the layers from `first` to `last`; an empty name is that end of the net. The blobs that
  // enter or leave that part must be kept. Parts that follow each other make up one run.
  double Forward(const std::string& first, const std::string& last);
  // The same, by the layers' numbers.
  double Forward(LayerRange layers);

  // Adds the gradients to the weights' diffs, and assigns those of inputs and kept blobs. It starts
  // from the losses and the outputs' diffs, and uses up what the Forward before it kept.
  // Throws if learned weights were written since: a plan may work values out again from them.
  //
  // With `keep_all` nothing is used up, and the weights may be written. Then some of the layers can
  // run alone too, starting from the diffs that the later ones have left.
  void Backward(LayerRange layers = {});

  // The same with no check, for a caller that knows what the last runs have left.
  void BackwardUnchecked(LayerRange layers);

  // Plans anew, as NetOptions' `keep_all` would have it, or as if `backward` were false.
  void SetMode(bool keeps_all, bool infers);

  // Makes the shapes follow those of the inputs now, and not at the next run.
  void FollowShapes() { plans().FollowShapes(); }
  // Keeps more of the model's values from now on.
  void Keep(std::span<const int> values);

  // Gives a MemoryData layer a copy of its samples and labels, in whole batches.
  void SetArrays(const std::string& layer, std::span<const float> samples,
                 std::span<const float> labels);
  // Starts the data again, and makes the last batch of this epoch as short as it takes.
  void EndAfterOneEpoch();

  // Draws all weights from their fillers again, with numbers that `seed` decides.
  void FillWeights(uint64_t seed);
  // Forgets the running statistics of BatchNorm layers.
  void ResetStatistics();
  // Overrides use_global_stats in those layers. nullopt restores the prototxt's value.
  void UseGlobalStatistics(std::optional<bool> global);

  // Uses the blobs of the layers with the same names in `other`, which has the same context.
  void ShareWeightsWith(const Net& other);

  // In int8, plans by the context's calibration for the present weights, and throws if it has none.
  // Forward calls this.
  void FollowCalibration();
  // Plans by this one from now on, whatever the weights are.
  void UseCalibration(const Calibration& calibration, Int8Use use);

  // The number of the next forward run, which decides its random numbers and its data.
  void set_run(uint64_t run) { run_ = run; }
  uint64_t last_run() const { return run_ - 1; }
  void set_seed(uint64_t seed);

  // For callers that drive the plans themselves: Stage takes the place of PlanSequence::Stage.
  void Stage();
  PlanSequence& plans();
  const PlanSequence& plans() const { return plans_; }

 private:
  enum class Staleness { kNone, kSections, kAll };

  const Node& FindLayer(const std::string& name) const;
  void MarkStale(Staleness staleness) { staleness_ = std::max(staleness_, staleness); }

  Context context_;
  Model model_;
  PlanSequence plans_;
  Buffer loss_;
  bool can_run_backward_;
  bool logs_magnitudes_;
  int next_layer_ = 0;                      // After the last that ran.
  std::vector<bool> has_run_;               // Whether each layer has what Backward needs.
  uint64_t version_run_ = 0;                // Of the weights that they ran with.
  Staleness staleness_ = Staleness::kNone;  // Of the plans.
  uint64_t run_ = 0;
  bool follows_calibration_ = context_.int8 != nullptr;
  const Calibration* calibration_ = nullptr;
  uint64_t calibrated_version_ = 0;  // Of the weights, when that was found.
};

}  // namespace crema
