#pragma once

#include <string>

#include "solvers/solver_observer.h"

namespace crema::tools {

// Turns SIGINT and SIGHUP into the requests "stop", "snapshot" or "none", and SIGTERM into a stop.
void CatchSignals(const std::string& sigint_effect, const std::string& sighup_effect);

// Returns the pending request. A snapshot is requested once, but a stop stays pending.
SolverObserver::Request TakeSignalRequest();

// Extends an observer to pass the signals' requests to the solver.
template <class Observer>
class WithSignals : public Observer {
 public:
  using Observer::Observer;
  SolverObserver::Request Poll() override { return TakeSignalRequest(); }
};

}  // namespace crema::tools
