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
  // Checks the settings. Both arguments must outlive it.
  Updater(const proto::SolverParameter& settings, const Net& net);

  // In Caffe's order: the rule's first array for every weight blob, and then its second.
  const std::vector<std::shared_ptr<Blob>>& history() const { return history_; }

  // For resuming a rule that chooses its own rate.
  void set_chosen_rate(double rate);

  // For going on from an earlier state, after the loss was not finite.
  void ForgetDivergence();

  // The host's part of a step, before any of its runs.
  void Stage(int iteration, double rate);
  // For a rate that depends on the step's own loss.
  void set_rate(double rate);
  // Device work: before the first run, and after the last.
  void ClearDiffs();
  void Update();
  // The host's part after it.
  void Finish();

  // For a step whose loss the runs did not add to loss(). One that is not finite is a divergence.
  void NoteLoss(int iteration, double loss);

  // Where in device memory the runs add their losses, and find the factor for their gradients.
  double* loss() const { return &state_.as<StepState>()->loss; }
  const float* loss_scale() const { return &state_.as<StepState>()->loss_scale; }

  // These wait for the device.
  StepState ReadState() const;
  // The losses of the last average_loss iterations, each at its iteration modulo that.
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
