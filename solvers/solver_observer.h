#pragma once

#include <string>
#include <vector>

#include "runtime/reports/evaluation.h"

namespace crema {

// Hears how training goes, and can steer it. The defaults ignore everything.
class SolverObserver {
 public:
  enum class Request { kNone, kSnapshot, kStop };

  struct Display {
    int iteration;
    double loss;  // Averaged over average_loss iterations.
    std::vector<Score> scores;
  };

  virtual ~SolverObserver() = default;

  // Asked after each step and each test batch.
  virtual Request Poll() { return Request::kNone; }

  // These come just before a step's forward runs, and before the one for the final loss.
  virtual void OnRuns() {}
  virtual void OnFinalRun() {}
  virtual void OnStep(int /*finished*/) {}
  virtual void OnDisplay(const Display& /*display*/) {}
  virtual void OnFinalLoss(int /*iteration*/, double /*loss*/) {}
  virtual void OnRateStep(int /*iteration*/, int /*steps*/) {}
  // Follows each display, after any OnRateStep.
  virtual void OnRate(int /*iteration*/, double /*rate*/) {}
  virtual void OnTestBegin(int /*iteration*/, int /*net*/) {}
  virtual void OnTestEnd(int /*iteration*/, const Evaluation& /*result*/) {}
  virtual void OnSnapshot(const std::string& /*weights_path*/, const std::string& /*state_path*/) {}
  // For a weights file that has no state: `what` is a phrase, such as "the averaged weights".
  virtual void OnWeightsSaved(const std::string& /*what*/, const std::string& /*path*/) {}
};

}  // namespace crema
