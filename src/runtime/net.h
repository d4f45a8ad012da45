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

  // Accumulates the weights' gradients into their diffs, and assigns the diffs of inputs and kept
  // blobs. It starts from the losses and the outputs' diffs, and consumes what the preceding
  // Forward kept. Throws if learned weights were written since that Forward, because a plan may
  // recompute values from them.
  //
  // With `keep_all` nothing is consumed, and the weights may be written. A range of layers can then
  // run alone too, starting from the diffs that the later layers have left.
  void Backward(LayerRange layers = {});

  // Backward without the checks, for a caller that knows what the last runs have left.
  void BackwardUnchecked(LayerRange layers);

  // Changes the mode, and discards the plans. `keeps_all` acts like NetOptions::keep_all, and
  // `infers` as if NetOptions::backward were false.
  void SetMode(bool keeps_all, bool infers);

  // Propagates the inputs' shapes through the net at once, without waiting for the next run.
  void FollowShapes() { plans().FollowShapes(); }
  // Exposes these values of the model, so that later runs keep them.
  void Keep(std::span<const int> values);

  // Gives a MemoryData layer a copy of its samples and labels, in whole batches.
  void SetArrays(const std::string& layer, std::span<const float> samples,
                 std::span<const float> labels);
  // Restarts the data, and shortens the epoch's last batch so that it ends at the last record.
  void EndAfterOneEpoch();

  // Draws all weights from their fillers again, with numbers that `seed` decides.
  void FillWeights(uint64_t seed);
  // Forgets the running statistics of BatchNorm layers.
  void ResetStatistics();
  // Overrides use_global_stats in BatchNorm layers. nullopt restores the prototxt's value.
  void UseGlobalStatistics(std::optional<bool> global);

  // Shares the weight blobs of the same-named layers in `other`, which must have the same context.
  void ShareWeightsWith(const Net& other);

  // In int8, selects the context's calibration that matches the present weights, and throws if
  // there is none. Forward calls this.
  void FollowCalibration();
  // Uses this calibration for all later runs, whatever the weights are.
  void UseCalibration(const Calibration& calibration, Int8Use use);

  // The number of the next forward run, which decides its random numbers and its data.
  void set_run(uint64_t run) { run_ = run; }
  uint64_t last_run() const { return run_ - 1; }
  void set_seed(uint64_t seed);

  // For callers that drive the plans themselves. They call this Stage, not PlanSequence::Stage.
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
  int next_layer_ = 0;                      // The layer after the last one that ran.
  std::vector<bool> has_run_;               // Whether each layer has what Backward needs.
  uint64_t version_run_ = 0;                // The learned weights' version at the last Forward.
  Staleness staleness_ = Staleness::kNone;  // How much of the plans must be made again.
  uint64_t run_ = 0;
  bool follows_calibration_ = context_.int8 != nullptr;
  const Calibration* calibration_ = nullptr;
  uint64_t calibrated_version_ = 0;  // The weights' version when `calibration_` was found.
};

}  // namespace crema
