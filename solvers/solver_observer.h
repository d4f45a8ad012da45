#pragma once

#include <string>
#include <vector>

#include "runtime/reports/evaluation.h"

namespace crema {

// Receives a solver's events, and can ask it to stop or take a snapshot. The defaults do nothing.
class SolverObserver {
 public:
  enum class Request { kNone, kSnapshot, kStop };

  struct Display {
    int iteration;
    double loss;  // Averaged over average_loss iterations.
    std::vector<Score> scores;
  };

  virtual ~SolverObserver() = default;

  // Called after each step and, except in a distributed job, after each test batch.
  virtual Request Poll() { return Request::kNone; }

  // OnRuns comes just before a step's forward runs, unless SolverOverrides does them. OnFinalRun
  // comes just before the forward run that gives the final loss.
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
  // Reports a weights file with no solver state. `what` is a phrase such as "the averaged weights".
  virtual void OnWeightsSaved(const std::string& /*what*/, const std::string& /*path*/) {}
};

}  // namespace crema
