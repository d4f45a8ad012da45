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

// Runs a crema::Solver for a caffe::Solver, with whichever nets and settings that has at the time.
// Where the program must be called within a step, it does the step's parts through Caffe's API.
template <typename Dtype>
class SolverDriver final : private crema::SolverOverrides {
 public:
  using Run = std::function<void(crema::Solver&, crema::SolverObserver&)>;

  // `rule` overrides the settings' type, unless it is empty.
  SolverDriver(Solver<Dtype>& outer, string rule) : outer_(outer), rule_(std::move(rule)) {}

  // Gives the outer solver these settings, and new nets.
  void Init(crema::SolverDefinition definition);
  void MakeNets(bool training, bool tests);

  // Makes the inner solver anew if the program has changed the nets or the settings.
  void Refresh();
  // The inner solver, after that, at the outer one's iteration and ready to write the weights.
  crema::Solver& Current();
  // Calls run(inner solver, observer), with all that must come before and after its runs.
  void Drive(const Run& run);
  // The same for Step and Solve, which a callback may not call.
  void Train(const Run& run);

  // False for a program's subclass.
  bool is_stock() const;
  const crema::Origin& origin() const { return definition_.origin; }
  // Throws if lr_policy is not one of crema's. The result is good until the next call.
  crema::RateSchedule Schedule();
  void RequireKnownPolicy() {
    if (has_own_policy_) Schedule();
  }
  void RemoveCallback(typename Solver<Dtype>::Callback* callback) {
    std::erase(outer_.callbacks_, callback);
  }

  // For NCCL, once the step's gradients are ready.
  void AverageOverRanks() { loss_ = Current().AverageOverRanks(loss_); }
  // For a subclass's step that is displayed. The inner solver logs the rate of any other.
  void LogRate(double rate) const {
    const int display = outer_.param_.display();
    LOG_IF(INFO,
           inner_->net().context().ranks().own == 0 && display > 0 && outer_.iter_ % display == 0)
        << "Iteration " << outer_.iter_ << ", lr = " << rate;
  }
  // Follows each of the built-in ApplyUpdates.
  void EndUpdate();
  BlobUpdate& blob_update() { return *blob_update_; }
  // Zeros on the training net's device, one blob for each of its weight blobs.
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
  crema::SolverDefinition definition_;  // As it was given.
  std::unique_ptr<crema::Solver> inner_;
  // What the inner solver was made from.
  vector<const void*> parts_;
  string settings_;

  bool loads_weights_ = true, has_own_policy_ = false;
  bool is_driving_ = false, is_training_ = false, overrides_ = false;
  int first_iter_ = 0;                   // Of this call of Step.
  double loss_ = 0;                      // Of the step that is under way.
  crema::proto::SolverParameter rates_;  // What Schedule() reads.
  crema::proto::SolverState progress_;   // Of the snapshot that is being written.
  std::optional<BlobUpdate> blob_update_;
};

}  // namespace caffe::detail
