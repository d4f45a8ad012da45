#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/plan.h"

namespace crema {

// The plans that together run a model: one for each of its sections, in order.
//
// A section ends wherever every value that crosses is exposed anyway, so any range of layers that
// the caller can run alone consists of whole sections. A layer that chooses its tops' shapes is a
// section by itself. Just before a section runs, it adapts to the shapes of its exposed blobs, and
// is planned if necessary. Running a range thus touches no other layer.
class PlanSequence {
 public:
  // The model must outlive this object.
  PlanSequence(Model& model, const Context& context);

  // Plans every section for the shapes that the model was built with, so that errors show early.
  void PlanAll();
  // Plans those layers for their blobs' present shapes, and runs nothing.
  void Ready(LayerRange layers);

  // Finds the sections again, after more values were exposed. Unchanged sections keep their plans,
  // unless `from_scratch`.
  void Replan(bool from_scratch);
  // Propagates the inputs' shapes through every layer at once, without waiting for the next run.
  void FollowShapes();

  // Whether the range consists of whole sections.
  bool AreSectionEnds(LayerRange layers);

  // These call Plan's functions of the same names. A range must consist of whole sections.
  void Stage(uint64_t run, LayerRange layers = {});
  void Forward(LayerRange layers = {}, const Plan::AfterStep& after = {});
  // Adds the weighted losses to a total in device memory.
  void AddLoss(double* total, LayerRange layers = {});
  // With `weights_too`, this also notices writes to the weights since Forward.
  void StageBackward(LayerRange layers = {}, bool weights_too = false);
  // `loss_scale` is null, or a factor in device memory for every gradient.
  void Backward(const float* loss_scale, LayerRange layers = {}, const Plan::AfterStep& after = {});

  // Waits for the device, and throws any fault that a kernel has reported since the last call. The
  // first label that is not a whole number gives a warning.
  void CheckFaults();

  // Whether the layer was last staged with its present plan and shapes.
  bool HasRun(int layer) const;
  // False if Forward waits for the device, or queues different work from run to run.
  bool is_recordable() const { return is_recordable_; }
  // Changes whenever recorded work must be recorded again.
  uint64_t binding() const { return bindings_ + device_.releases(); }
  // The memory that values, their gradients and workspaces take, weights aside.
  size_t value_bytes() const;
  // Returns the steps of the forward schedule, in order.
  std::vector<const Plan::Step*> steps() const;

  Context& context() { return shared_.context; }

 private:
  struct Section {
    LayerRange layers;
    std::vector<int> edge;      // The exposed values that the section reads or writes.
    std::vector<Shape> shapes;  // The shapes of `edge` when the section last adapted to them.
    bool chooses_shapes = false, may_be_empty = false;
    std::unique_ptr<Plan> plan;
    bool is_bound = false, is_staged = false, has_run = false;
  };

  std::span<Section> SectionsOf(LayerRange layers);
  bool HasShapes(const Section& section) const;
  void NoteShapes(Section& section) const;
  void Follow(Section& section, bool about_to_run);
  void Ready(Section& section);
  void Stage(Section& section);
  void TakeChosenShapes(Section& section);

  Model& model_;
  Plan::Shared shared_;
  Device& device_;
  std::vector<Section> sections_;
  std::vector<int> section_of_;  // For each layer.
  bool is_recordable_ = false, has_warned_ = false;
  uint64_t run_ = 0, bindings_ = 0;
};

}  // namespace crema
