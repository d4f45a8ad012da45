#include "solvers/rules/plateau.h"

#include "proto/solver.pb.h"

namespace crema {

void Plateau::Observe(const proto::SolverParameter& settings, int iteration, double loss) {
  // The loss is compared as a float, which is how snapshots store it, so that a resumed run makes
  // the same decisions.
  if (!lowest_ || static_cast<float>(loss) < *lowest_) {
    lowest_ = static_cast<float>(loss);
    last_event_ = iteration;
  }
  if (steps_ < settings.plateau_winsize_size() &&
      iteration - last_event_ >= settings.plateau_winsize(steps_)) {
    ++steps_;
    last_event_ = last_step_ = iteration;
  }
}

void Plateau::Store(proto::SolverState& state) const {
  if (!lowest_) return;
  state.set_minimum_loss(*lowest_);
  state.set_iter_last_event(last_event_);
}

void Plateau::Load(const proto::SolverState& state) {
  *this = {};
  if (!state.has_minimum_loss()) return;
  steps_ = std::max(0, state.current_step());
  last_event_ = std::clamp(state.iter_last_event(), 0, state.iter());
  lowest_ = state.minimum_loss();
}

}  // namespace crema
