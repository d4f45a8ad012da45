#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "graph/passes/memory_layout.h"
#include "runtime/model.h"

namespace crema {

// A disposable, optimised way to run a range of a model's layers. Every value that enters or leaves
// the range is exposed, so plans meet only in the model's blobs.
//
// A run is Stage, which does all of the host's work, and then Forward and Backward, which only
// queue work on the device. So a GPU can record those two once, and replay them after each Stage.
class Plan {
 public:
  // A node of the plan's graph, prepared for the present shapes.
  struct Step {
    const Graph& graph;  // The plan's graph, which the node's value indices refer to.
    const Node& node;
    Frame frame;
    std::unique_ptr<Operation> operation;  // Null if views have left it nothing to do.
    // Whether the step is skipped because its operands are empty.
    bool is_idle = false;
  };
  // Called once each step's Forward or Backward is queued.
  using AfterStep = std::function<void(const Step&)>;

  // What the plans of one net have in common.
  struct Shared {
    Context context;
    Buffer state;  // A RunState.
    Buffer arena;  // Shared by plans with no backward run, which keep nothing in it between runs.
  };

  // The model and `shared` must outlive the plan, which never changes the model's graph or layers.
  Plan(const Model& model, LayerRange layers, Shared& shared);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  // Returns the arena's size, less workspaces, for a CPU plan of the whole model. Allocates
  // nothing.
  static size_t EstimateArenaBytes(const Model& model);

  // Whether Bind can take the model's present shapes. The plan's formats stay valid only while
  // every value has the same number of axes.
  bool CanBind() const;
  // Takes the model's present shapes: makes views and the schedule, prepares each step, and lays
  // out memory.
  void Bind();

  // Does the host's work for a run. Returns true if the work to queue differs from the last run's.
  bool Stage(uint64_t run);
  // For a plan of one layer that chooses its tops' shapes, returns those shapes. The caller gives
  // them to the model, and then calls FollowChosenShapes.
  std::vector<Shape> ChooseShapes();
  void FollowChosenShapes();
  void Forward(const AfterStep& after);

  // Does the host's work for Backward. It must precede a replayed Backward too.
  void StageBackward();
  // The part of Stage that notices writes to the weights. Returns what Stage does.
  bool StageWeights();
  // Backpropagates from the diffs of the exposed tops, including the losses.
  void Backward(const AfterStep& after);

  // Returns the steps in order, including those with no operation.
  const std::vector<Step>& steps() const { return steps_; }
  const Schedule& schedule() const { return schedule_; }
  size_t arena_bytes() const { return layout_.bytes; }
  bool shares_arena() const { return &arena_ == &shared_.arena; }

 private:
  void TakeShapes();
  void AllocateArena();
  void Connect();
  void ConnectStep(size_t index);
  bool HasMoved();
  Blob& BlobOf(int value) const { return *model_.blobs[graph_.values[value].source]; }
  void* Address(const Region& region, bool diff) const;
  Tensor TensorOf(int value, bool diff) const;
  void Run(const Schedule::Entry& entry, const AfterStep& after);
  void ZeroDiff(const Region& region) const;
  template <class Body>
  void WithErrorContext(const Node& node, Body&& body) const;

  const Model& model_;
  Shared& shared_;
  Device& device_;
  LayerRange layers_;
  Graph graph_;  // Its value indices differ from the model's. See Value::source.
  std::vector<bool> has_diff_;
  std::vector<int> exposed_;
  Buffer own_arena_;
  Buffer& arena_;

  Views views_;
  Schedule schedule_;
  std::vector<Step> steps_;
  std::vector<std::vector<Workspace>> workspaces_;
  MemoryLayout layout_;
  bool is_placed_ = false;
  std::vector<const void*> connected_;  // The last addresses of the arena and the exposed blobs.
};

}  // namespace crema
