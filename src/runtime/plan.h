#pragma once

#include <climits>
#include <functional>
#include <string>
#include <vector>

#include "graph/passes/passes.h"
#include "runtime/model.h"

namespace crema {

// The model's layers from `first` to `last`, both included.
struct LayerRange {
  int first = 0, last = INT_MAX;
  bool contains(int layer) const { return first <= layer && layer <= last; }
};

// A disposable, optimised way to run a model.
//
// A run is Stage, which does all of the host's work, and then Forward and Backward, which only
// queue work on the device. So a GPU can record those two once, and replay them after each Stage.
class Plan {
 public:
  struct Step {
    const Node& node;
    Frame frame;
    std::vector<int> unwritten_diffs;  // Tops whose diff no later step writes, so it is zeroed.
    std::vector<Shape> prepared_for;   // Its bottoms' shapes.
    bool is_idle = false;              // A layer before it has left it no samples.
  };

  // The model must outlive the plan, and keep its number of axes in every value. The plan changes
  // only the shapes in it that follow from a layer's choice.
  Plan(Model& model, const Context& context);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  // What value_bytes would be for a plan of this model on the CPU. Nothing is allocated.
  static size_t EstimateValueBytes(const Model& model);

  // Takes the model's current shapes: lays out memory and prepares each step.
  void Bind();

  // False if Forward waits for the device, or queues different work from run to run.
  bool is_recordable() const;

  // Every value that enters or leaves the range must be exposed.
  void Stage(uint64_t run, LayerRange layers = {});
  void Forward(LayerRange layers = {});
  // Adds the weighted losses to a total in device memory.
  void AddLoss(double* total, LayerRange layers = {});
  // The part of Stage that sees what was written to the weights.
  void StageWeights(LayerRange layers);
  // Stage's counterpart for Backward. A replay needs it too.
  void StageBackward();
  // `loss_scale` is null, or a factor in device memory for every gradient. `after` is called with
  // the index of each step, once that is queued.
  void Backward(const float* loss_scale, LayerRange layers = {},
                const std::function<void(size_t)>& after = {});

  // Waits for the device, and throws what any kernel has reported since the last call. The first
  // label with a fraction gives a warning.
  void CheckFaults();

  // The memory that values and their gradients take, weights aside.
  size_t value_bytes() const;

  // The parts of Forward and Backward, for timing.
  const std::vector<Step>& steps() const { return steps_; }
  void ForwardStep(size_t index);
  void SeedLosses(const float* loss_scale);
  void BackwardStep(size_t index);

 private:
  void TakeShapes();
  void Prepare(Step& step);
  void ChooseShapes(size_t index);
  void AllocateArena();
  void* Unexposed(int value, bool diff);
  void Connect();
  void* Diff(int value);
  Tensor View(int value, void* data) const;
  template <class Body>
  void WithErrorContext(const Node& node, Body&& body) const;

  Model& model_;
  Context context_;
  Device& device_;
  Graph graph_;
  std::vector<Step> steps_;
  MemoryLayout layout_;
  Buffer arena_, state_;
  // If a value may grow in the middle of a run, there is no arena. Each has two of these instead.
  std::vector<Buffer> separate_;
  std::vector<int> exposed_;
  std::vector<void*> data_;  // For each value, as the frames have it.
  std::vector<bool> has_diff_;
  ChosenShapes chosen_;
  bool has_warned_ = false;
};

}  // namespace crema
