// How a Solver saves snapshots and resumes from them.
#include <glog/logging.h>

#include <algorithm>
#include <filesystem>

#include "io/files.h"
#include "runtime/weights/weights_file.h"
#include "solvers/solver.h"

namespace crema {
namespace {

const char* EndingOf(const proto::SolverParameter& settings) {
  return settings.snapshot_format() == proto::SolverParameter::HDF5 ? ".h5" : "";
}

}  // namespace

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
  ResumeAverageAndBest(state);
  last_snapshot_ = iteration_ = state.iteration();

  const int known = std::min({stored.recent_losses_size(), settings().average_loss(), iteration_});
  first_iteration_ = iteration_ - known;
  std::vector<double> losses(settings().average_loss());
  for (int back = 1; back <= known; ++back)
    losses[(iteration_ - back) % losses.size()] =
        stored.recent_losses(stored.recent_losses_size() - back);
  updater_->WriteRecentLosses(losses);
}

void Solver::ResumeAverageAndBest(const SolverState& state) {
  const proto::SolverState& stored = state.message();
  WithErrorContext(state.path(), [&] {
    if (average_) average_->Load(stored);
    if (best_) best_->Load(stored);
  });
  LOG_IF(WARNING, average_ && !has_average() && state.iteration() > 0)
      << state.path() << ": has no average of the weights, so ema_decay begins a new one";
  LOG_IF(WARNING, !average_ && !stored.averaged().empty())
      << state.path() << ": its average of the weights is dropped, since ema_decay is not set";
  if (!best_ || !best_->record || !is_first_rank()) return;
  LOG(INFO) << "The best " << best_->output() << " so far is " << best_->record->score
            << ", from iteration " << best_->record->iteration;
  std::error_code ignored;
  LOG_IF(WARNING, !std::filesystem::exists(BestPath(), ignored))
      << BestPath() << ": is missing, and is written again only if a test beats "
      << best_->record->score;
}

void Solver::TakeOver(const Solver& other) {
  if (average_ && other.average_) average_->TakeOver(*other.average_);
  if (best_ && other.best_ && best_->output() == other.best_->output())
    best_->record = other.best_->record;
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
  const char* ending = EndingOf(settings());
  const std::string weights_path = stem + ".caffemodel" + ending,
                    state_path = stem + ".solverstate" + ending;
  PrepareToWrite(stem);
  SaveWeights(*net_, weights_path, settings().snapshot_diff());
  if (has_average()) {
    const std::string path =
        Text(snapshot_prefix_, "_ema_iter_", iteration_, ".caffemodel", ending);
    average_->Save(path);
    average_->Store(progress);
    observer.OnWeightsSaved("the averaged weights", path);
  }
  if (best_) best_->Store(progress);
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

std::string Solver::BestPath() const {
  return snapshot_prefix_ + "_best.caffemodel" + EndingOf(settings());
}

// The best weights have no state file beside them, so one rename replaces them atomically.
void Solver::SaveIfBest(int net, const Evaluation& result, SolverObserver& observer) {
  const std::optional<double> score = best_ ? best_->FindBetter(net, result) : std::nullopt;
  if (!score) return;
  if (is_first_rank()) {
    const std::string path = BestPath();
    PrepareToWrite(path);
    // A run's first score always counts as its best. An existing file may be all that another run
    // left, so it is renamed and not overwritten.
    if (!best_->record) {
      const auto kept = Text(snapshot_prefix_, "_previous_best.caffemodel", EndingOf(settings()));
      std::error_code is_absent;
      std::filesystem::rename(path, kept, is_absent);
      LOG_IF(WARNING, !is_absent) << path << ": is from another run, and is now " << kept;
    }
    has_average() ? average_->Save(path) : SaveWeights(*net_, path);
    observer.OnWeightsSaved("the best weights so far", path);
  }
  best_->record = {*score, iteration_};
}

}  // namespace crema
