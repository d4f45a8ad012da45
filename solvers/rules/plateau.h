#pragma once

#include <optional>

namespace crema {
namespace proto {
class SolverParameter;
class SolverState;
}  // namespace proto

// The state of lr_policy "plateau". The rate steps down when the smoothed loss has set no new low
// for plateau_winsize[k] iterations, where k is the number of steps down so far.
class Plateau {
 public:
  // `loss` is the smoothed loss, which must already include this iteration's.
  void Observe(const proto::SolverParameter& settings, int iteration, double loss);

  // Returns the number of steps down by the end of `iteration`, which may be at most one before the
  // last iteration that was observed.
  int Steps(int iteration) const { return steps_ - (iteration < last_step_); }

  void Store(proto::SolverState& state) const;
  void Load(const proto::SolverState& state);

 private:
  int steps_ = 0, last_step_ = -1;
  int last_event_ = 0;  // The iteration of the last new low or step down.
  std::optional<float> lowest_;
};

}  // namespace crema
