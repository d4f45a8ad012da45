#pragma once

#include <optional>

namespace crema {
namespace proto {
class SolverParameter;
class SolverState;
}  // namespace proto

// What lr_policy "plateau" remembers. The rate steps down whenever the smoothed loss has set no new
// low for the next of the plateau_winsize.
class Plateau {
 public:
  // Takes the smoothed loss, once the iteration's own is in it.
  void Observe(const proto::SolverParameter& settings, int iteration, double loss);

  // By the end of that iteration, which is the last that was observed, the one before, or later.
  int Steps(int iteration) const { return steps_ - (iteration < last_step_); }

  void Store(proto::SolverState& state) const;
  void Load(const proto::SolverState& state);

 private:
  int steps_ = 0, last_step_ = -1;
  int last_event_ = 0;  // The iteration of the last low or step.
  std::optional<float> lowest_;
};

}  // namespace crema
