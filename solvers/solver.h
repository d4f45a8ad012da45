#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/proto/definitions.h"
#include "runtime/net.h"
#include "runtime/replayer.h"
#include "solvers/parallel/gradient_all_reduce.h"
#include "solvers/rate_schedule.h"
#include "solvers/snapshot.h"
#include "solvers/solver_nets.h"
#include "solvers/solver_observer.h"
#include "solvers/updater.h"

namespace crema {

// The training loop: steps, tests and snapshots, in Caffe's order. In a job, every rank has a
// solver and makes the same calls.
class Solver {
 public:
  // Builds the nets. They start from `resumed` if it is given, and else from the definition's
  // `weights` files and the fillers.
  Solver(const SolverDefinition& definition, const Context& context,
         const SolverState* resumed = nullptr);
  // The same, with nets that are built. The test nets then share the training net's weights.
  Solver(SolverDefinition definition, SolverNets nets, const SolverState* resumed = nullptr);
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;

  const proto::SolverParameter& settings() const { return definition_.message; }
  Net& net() { return *net_; }
  int iteration() const { return iteration_; }

  // Trains to max_iter, and takes the last snapshot and test. Returns false if it was stopped.
  // Throws if the loss stops being finite; the weights of that step are never saved.
  bool Solve(SolverObserver& observer);

  // Takes up to `count` steps, with the tests and snapshots that fall due. Returns as Solve does.
  bool Step(int count, SolverObserver& observer);

  // The mean loss of the last average_loss steps. It waits for the device.
  double SmoothedLoss() const;

  void Snapshot(SolverObserver& observer);
  void Resume(const SolverState& state);
  // Goes on from where another solver of the same settings is, with its history if that fits.
  void TakeOver(const Solver& other);
  // One step's update, from the diffs that the caller has left in the weights.
  void ApplyUpdate();

  const std::vector<std::shared_ptr<Blob>>& history() const { return updater_->history(); }
  // For a base_lr that the caller has changed.
  void set_base_rate(float rate);

 private:
  Group* group() const { return net_->context().group.get(); }
  bool is_first_rank() const { return net_->context().ranks().own == 0; }
  void LoadStartingWeights();
  void Begin();
  void TrainOnce(bool logs_magnitudes);
  void CheckHealth();
  bool Test(SolverObserver& observer);
  bool Obey(SolverObserver& observer);
  void SnapshotUnlessTaken(SolverObserver& observer);
  std::vector<double> RecentLosses() const;  // Oldest first.
  double MeanOfRecentLosses(std::optional<double> one_more) const;
  bool IsDue(int interval) const { return interval > 0 && iteration_ % interval == 0; }

  SolverDefinition definition_;
  NetDefinition training_;
  std::string snapshot_prefix_;
  std::shared_ptr<Net> net_;
  std::vector<std::shared_ptr<Net>> test_nets_;
  std::optional<RateSchedule> schedule_;
  std::optional<Updater> updater_;
  std::optional<GradientAllReduce> all_reduce_;
  bool has_begun_ = false;
  // For a run that is the first of its step or not, and the last or not.
  std::array<std::array<Replayer, 2>, 2> replayers_;
  int iteration_ = 0;
  int first_iteration_ = 0;  // Whose loss is known.
  std::optional<int> last_snapshot_;
};

}  // namespace crema
