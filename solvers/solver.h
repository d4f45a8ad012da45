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
#include "solvers/solver_overrides.h"
#include "solvers/updater.h"
#include "solvers/weights/best_score.h"
#include "solvers/weights/weight_average.h"

namespace crema {

// The training loop: steps, tests and snapshots, in Caffe's order. In a job, every rank has a
// solver and makes the same calls.
class Solver {
 public:
  // Builds the nets. They start from `resumed` if it is given, and else from the definition's
  // `weights` files and the fillers.
  Solver(const SolverDefinition& definition, const Context& context,
         const SolverState* resumed = nullptr);
  // Takes nets that are already built. The test nets are made to share the training net's weights,
  // or their moving average.
  Solver(SolverDefinition definition, SolverNets nets, const SolverState* resumed = nullptr);
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;

  const proto::SolverParameter& settings() const { return definition_.message; }
  Net& net() { return *net_; }
  int iteration() const { return iteration_; }

  // Trains to max_iter, and takes the last snapshot and test. Returns false if it was stopped.
  // Throws if the loss stops being finite; the weights of that step are never saved.
  bool Solve(SolverObserver& observer);

  // Takes up to `count` steps, with any tests and snapshots that are due. Returns false if stopped.
  bool Step(int count, SolverObserver& observer);

  // Returns the mean loss of the last average_loss steps. It waits for the device.
  double SmoothedLoss() const;

  // Runs all the test nets, or one. Returns false if the observer asked to stop.
  bool Test(SolverObserver& observer);
  bool Test(int net, SolverObserver& observer);

  void Snapshot(SolverObserver& observer);
  // Returns the path of this iteration's snapshot file with that extension.
  std::string SnapshotPath(const std::string& extension) const {
    return Text(snapshot_prefix_, "_iter_", iteration_, extension);
  }
  void Resume(const SolverState& state) { Resume(state, history()); }
  // Loads the rule's history into `history`, for a caller that keeps those blobs itself.
  void Resume(const SolverState& state, const SolverState::History& history);
  // Continues from another solver's iteration, plateau, moving average and best score. It copies
  // the history too, if the shapes match.
  void TakeOver(const Solver& other);
  // Updates the weights from the diffs that the caller has set. It does not advance the iteration.
  void ApplyUpdate();
  // Adds the weights to their moving average. Call it after an update that Step did not make.
  void UpdateAverage();

  const std::vector<std::shared_ptr<Blob>>& history() const { return updater_->history(); }
  const Plateau& plateau() const { return schedule_->plateau; }
  // Changes base_lr, and keeps the schedule's progress.
  void set_base_rate(float rate);
  // Sets the iteration, for a caller that counts steps itself. The smoothed loss starts again.
  void set_iteration(int iteration) { first_iteration_ = iteration_ = iteration; }
  // Seeds the training net, and derives the test nets' seeds from the same number.
  void set_seed(uint64_t seed);
  // Null removes the overrides. The object must stay alive until it is replaced.
  void set_overrides(SolverOverrides* overrides) { overrides_ = overrides; }

  // A rank that is alone takes its share of the data, but exchanges nothing with the others.
  void set_alone(bool is_alone);
  // Gives every rank the weights of rank 0.
  void ShareWeights();
  // For overrides: averages a step's gradients over the ranks, and returns the average of `loss`.
  double AverageOverRanks(double loss);

 private:
  Group* group() const { return is_alone_ ? nullptr : net_->context().group.get(); }
  bool is_first_rank() const { return net_->context().ranks().own == 0; }
  void LoadStartingWeights();
  void Begin();
  void TrainOnce(bool logs_magnitudes);
  void TrainOnceWithOverrides(SolverObserver& observer, bool displays);
  void Display(SolverObserver& observer, int iteration, double loss);
  double Forward(Net& net) { return overrides_ ? overrides_->Forward(net) : net.Forward(); }
  void FollowLoss(double loss);
  void CheckHealth();
  bool Obey(SolverObserver& observer);
  void SnapshotUnlessTaken(SolverObserver& observer);
  void SaveIfBest(int net, const Evaluation& result, SolverObserver& observer);
  void ResumeAverageAndBest(const SolverState& state);
  std::string BestPath() const;
  bool has_average() const { return average_ && average_->has_begun(); }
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
  std::optional<WeightAverage> average_;
  std::optional<BestScore> best_;
  SolverOverrides* overrides_ = nullptr;
  bool has_begun_ = false, is_alone_ = false;
  // Indexed by whether a run is the first of its step's iter_size runs, and whether it is the last.
  std::array<std::array<Replayer, 2>, 2> replayers_;
  int iteration_ = 0;
  int first_iteration_ = 0;  // The earliest iteration whose loss is known.
  std::optional<int> last_snapshot_;
};

}  // namespace crema
