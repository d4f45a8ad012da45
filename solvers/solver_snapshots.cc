// How a Solver saves its state, and takes one up again.
#include <glog/logging.h>

#include <algorithm>

#include "io/files.h"
#include "runtime/weights/weights_file.h"
#include "solvers/solver.h"

namespace crema {

void Solver::Resume(const SolverState& state, const SolverState::History& history) {
  LOG(INFO) << "Resuming from " << state.path();
  const proto::SolverState& stored = state.message();
  LOG_IF(WARNING, stored.has_type() && stored.type() != settings().type())
      << state.path() << ": its history is that of " << stored.type() << ", not of "
      << settings().type();
  state.LoadHistory(history, net_->model());
  updater_->ForgetDivergence();
  if (state.seed() && settings().random_seed() < 0) set_seed(*state.seed());
  updater_->set_chosen_rate(stored.chosen_rate());
  schedule_->plateau.Load(stored);
  const std::vector<std::string> unloaded = LoadWeights(state.weights_path(), *net_);
  if (!unloaded.empty()) Fail(state.weights_path(), ": has no layer ", Quoted(unloaded.front()));
  state.LoadCarried(*net_);
  last_snapshot_ = iteration_ = state.iteration();

  const int known = std::min({stored.recent_losses_size(), settings().average_loss(), iteration_});
  first_iteration_ = iteration_ - known;
  std::vector<double> losses(settings().average_loss());
  for (int back = 1; back <= known; ++back)
    losses[(iteration_ - back) % losses.size()] =
        stored.recent_losses(stored.recent_losses_size() - back);
  updater_->WriteRecentLosses(losses);
}

void Solver::TakeOver(const Solver& other) {
  first_iteration_ = iteration_ = other.iteration_;
  schedule_->plateau = other.plateau();
  const auto fits = [](const auto& own, const auto& others) {
    return own->shape() == others->shape();
  };
  if (!std::ranges::equal(history(), other.history(), fits)) return;
  for (size_t i = 0; i < history().size(); ++i)
    history()[i]->SetData(other.history()[i]->GetData());
}

void Solver::SnapshotUnlessTaken(SolverObserver& observer) {
  if (last_snapshot_ != iteration_) Snapshot(observer);
}

void Solver::Snapshot(SolverObserver& observer) {
  CheckHealth();
  proto::SolverState progress;
  StoreCarried(*net_, progress);
  if (!is_first_rank()) {
    last_snapshot_ = iteration_;
    return;
  }
  const std::string stem = SnapshotPath("");
  const char* ending = settings().snapshot_format() == proto::SolverParameter::HDF5 ? ".h5" : "";
  const std::string weights_path = stem + ".caffemodel" + ending,
                    state_path = stem + ".solverstate" + ending;
  PrepareToWrite(stem);
  SaveWeights(*net_, weights_path, settings().snapshot_diff());
  progress.set_iter(iteration_);
  progress.set_learned_net(weights_path);
  progress.set_current_step(schedule_->Steps(iteration_ - 1));
  schedule_->plateau.Store(progress);
  progress.set_random_seed(net_->context().seed);
  progress.set_type(settings().type());
  progress.set_chosen_rate(updater_->ReadState().chosen_rate);
  for (const double loss : RecentLosses()) progress.add_recent_losses(loss);
  overrides_ ? overrides_->WriteState(progress)
             : SolverState::Write(state_path, std::move(progress), updater_->history());
  last_snapshot_ = iteration_;
  observer.OnSnapshot(weights_path, state_path);
}

}  // namespace crema
