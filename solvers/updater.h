#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/net.h"
#include "solvers/rules/larc.h"
#include "solvers/rules/update_kernel.h"
#include "solvers/rules/update_rules.h"

namespace crema {
namespace proto {
class SolverParameter;
}

// Turns a net's gradients into new weights, and owns the rule's history.
class Updater {
 public:
  // Checks the settings. Both arguments must outlive this object.
  Updater(const proto::SolverParameter& settings, const Net& net);

  // The history is in Caffe's order: the rule's first array for every weight blob, then its second.
  const std::vector<std::shared_ptr<Blob>>& history() const { return history_; }

  // Restores the previous step's rate, when resuming with a rule that chooses its own.
  void set_chosen_rate(double rate);

  // Clears the record of a divergence, so that training can resume from an earlier state.
  void ForgetDivergence();

  // Does the host's part of a step. Call it before any of the step's runs.
  void Stage(int iteration, double rate);
  // Replaces the rate that Stage set, for a rate that depends on the step's own loss.
  void set_rate(double rate);
  // These only queue device work: ClearDiffs before a step's first run, and Update after its last.
  void ClearDiffs();
  void Update();
  // Marks the weights and diffs as written. Call it on the host after Update, or a replay of it.
  void Finish();

  // Records the loss of a step whose runs did not add it to loss(). A loss that is not finite
  // counts as a divergence.
  void NoteLoss(int iteration, double loss);

  // Device addresses. Forward runs add to the loss, and backward runs multiply their gradients by
  // the loss scale.
  double* loss() const { return &state_.as<StepState>()->loss; }
  const float* loss_scale() const { return &state_.as<StepState>()->loss_scale; }

  // These wait for the device.
  StepState ReadState() const;
  // The last average_loss losses are a ring buffer, indexed by iteration % average_loss.
  std::vector<double> ReadRecentLosses() const;
  void WriteRecentLosses(const std::vector<double>& losses);

 private:
  template <class T>
  void BuildSegments();

  const proto::SolverParameter& settings_;
  const std::vector<Weight>& weights_;
  std::vector<bool> is_active_;  // Whether the update has anything to do for each weight.
  Context context_;
  Device& device_;
  std::vector<std::shared_ptr<Blob>> history_;
  UpdateRule rule_;
  std::optional<Larc> larc_;
  int64_t segment_count_ = 0;
  Buffer segments_, sums_, state_, recent_losses_;
};

}  // namespace crema
