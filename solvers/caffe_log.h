#pragma once

#include <chrono>

#include "solvers/solver.h"

namespace crema {

// Logs training in exactly Caffe's words, because other people's scripts parse the log.
class CaffeLog : public SolverObserver {
 public:
  explicit CaffeLog(const Solver& solver);

  void OnDisplay(const Display& display) override;
  void OnFinalLoss(int iteration, double loss) override;
  void OnRateStep(int iteration, int steps) override;
  void OnRate(int iteration, double rate) override;
  void OnTestBegin(int iteration, int net) override;
  void OnTestEnd(int iteration, const Evaluation& result) override;
  void OnSnapshot(const std::string& weights_path, const std::string& state_path) override;
  void OnWeightsSaved(const std::string& what, const std::string& path) override;

 protected:
  using Clock = std::chrono::steady_clock;
  const Solver& solver() const { return solver_; }

 private:
  const Solver& solver_;
  Clock::time_point last_display_time_ = Clock::now();
  int last_display_;
};

}  // namespace crema
