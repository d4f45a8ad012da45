#pragma once

#include <functional>
#include <optional>

#include "caffe/solver.hpp"
#include "compat/solvers/blob_update.h"
#include "solvers/solver.h"

namespace caffe::detail {

class NamedNet;

// Whether a program has registered a solver of this type.
template <typename Dtype>
bool IsProgramsSolverType(const string& type);

// Runs a crema::Solver (the inner solver) for a caffe::Solver (the outer one), with whichever nets
// and settings the outer one has at the time. If the program must be called within a step, the
// driver carries out the step's parts through Caffe's API.
template <typename Dtype>
class SolverDriver final : private crema::SolverOverrides {
 public:
  using Run = std::function<void(crema::Solver&, crema::SolverObserver&)>;

  // `rule` overrides the settings' type, unless it is empty.
  SolverDriver(Solver<Dtype>& outer, string rule) : outer_(outer), rule_(std::move(rule)) {}

  // Gives the outer solver these settings, and new nets.
  void Init(crema::SolverDefinition definition);
  void MakeNets(bool training, bool tests);

  // Rebuilds the inner solver if the program has changed the nets or the settings.
  void Refresh();
  // Calls Refresh, and returns the inner solver, set to the outer one's iteration and ready to
  // write the weights.
  crema::Solver& Current();
  // Calls run(inner solver, observer), with the locking and bookkeeping that its runs need.
  void Drive(const Run& run);
  // Like Drive, but for Step and Solve, which a callback may not call.
  void Train(const Run& run);

  // Whether the outer solver is one of the built-in classes, and not a program's subclass.
  bool is_stock() const;
  const crema::Origin& origin() const { return definition_.origin; }
  // Throws if lr_policy is not one of crema's. The result is valid until the next call.
  crema::RateSchedule Schedule();
  void RequireKnownPolicy() {
    if (has_own_policy_) Schedule();
  }
  void RemoveCallback(typename Solver<Dtype>::Callback* callback) {
    std::erase(outer_.callbacks_, callback);
  }

  // Averages the gradients and the loss over the ranks. NCCL calls this once the gradients are
  // ready.
  void AverageOverRanks() { loss_ = Current().AverageOverRanks(loss_); }
  // Logs a subclass's learning rate on display iterations. The inner solver logs that of a built-in
  // class.
  void LogRate(double rate) const {
    const int display = outer_.param_.display();
    LOG_IF(INFO,
           inner_->net().context().ranks().own == 0 && display > 0 && outer_.iter_ % display == 0)
        << "Iteration " << outer_.iter_ << ", lr = " << rate;
  }
  // Each built-in ApplyUpdate ends by calling this.
  void EndUpdate();
  BlobUpdate& blob_update() { return *blob_update_; }
  // Returns a blob of zeros for each of the training net's weight blobs, on that net's device.
  vector<shared_ptr<Blob<Dtype>>> BlobsLikeWeights() const;

  void WriteState(const string& weights_path, bool in_hdf5);
  void ReadState(const string& path);

 private:
  class Observer;

  double ComputeGradients() override;
  void Update() override;
  double Forward(crema::Net& net) override;
  void WriteState(const crema::proto::SolverState& progress) override;

  vector<Net<Dtype>*> Nets() const;
  vector<const void*> Parts() const;
  string SettingsButRate() const;
  crema::SolverDefinition Definition() const;
  bool CallsProgram() const;
  void Rebuild();
  void FollowHistory(const crema::Solver& next);
  crema::SolverState::History InnerHistory() const;
  void Leave();

  Solver<Dtype>& outer_;
  const string rule_;
  crema::SolverDefinition definition_;  // As Init was given it.
  std::unique_ptr<crema::Solver> inner_;
  // The results of Parts() and SettingsButRate() when the inner solver was built.
  vector<const void*> parts_;
  string settings_;

  bool loads_weights_ = true, has_own_policy_ = false;
  bool is_driving_ = false, is_training_ = false, overrides_ = false;
  int first_iter_ = 0;                   // The iteration at which this Step began.
  double loss_ = 0;                      // The loss of the step that is under way.
  crema::proto::SolverParameter rates_;  // What Schedule() reads.
  crema::proto::SolverState progress_;   // The state of the snapshot being written.
  std::optional<BlobUpdate> blob_update_;
};

}  // namespace caffe::detail
