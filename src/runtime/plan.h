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
  // A node of its graph, prepared for the present shapes.
  struct Step {
    const Graph& graph;  // The plan's, which numbers the node's values.
    const Node& node;
    Frame frame;
    std::unique_ptr<Operation> operation;  // Null if views have left it nothing to do.
    bool is_idle = false;                  // A layer before it has left it no samples.
  };
  // Called once each step's Forward or Backward is queued.
  using AfterStep = std::function<void(const Step&)>;

  // What the plans of one net have in common.
  struct Shared {
    Context context;
    Buffer state;  // A RunState.
    Buffer arena;  // For those with no backward run, which keep nothing in it between runs.
  };

  // The model and `shared` must outlive it. It never changes the model's graph or layers.
  Plan(const Model& model, LayerRange layers, Shared& shared);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  // What the arena would take for a plan of the whole model on the CPU. Nothing is allocated.
  static size_t EstimateArenaBytes(const Model& model);

  // Whether its formats still suit the model's shapes, which takes the same numbers of axes.
  bool CanBind() const;
  // Takes the model's present shapes: makes views and the schedule, prepares each step, and lays
  // out memory.
  void Bind();

  // Returns true if queued work would now differ from the last run's.
  bool Stage(uint64_t run);
  // For a plan of one layer that chooses its tops' shapes: asks it for them. The caller gives them
  // to the model, and then calls FollowChosenShapes.
  std::vector<Shape> ChooseShapes();
  void FollowChosenShapes();
  void Forward(const AfterStep& after);

  // Stage's counterpart for Backward. A replay needs it too.
  void StageBackward();
  // The part of Stage that sees what was written to the weights.
  bool StageWeights();
  // It starts from the diffs of the exposed tops, the losses' too.
  void Backward(const AfterStep& after);

  // In order, those with no operation too.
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
  Graph graph_;  // Its values are numbered anew.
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
  std::vector<const void*> connected_;  // Where the arena and the exposed blobs were.
};

}  // namespace crema
