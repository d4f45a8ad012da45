#pragma once

#include <string>

#include "solvers/solver_observer.h"

namespace crema::tools {

// Turns SIGINT and SIGHUP into the requests "stop", "snapshot" or "none", and SIGTERM into a stop.
void CatchSignals(const std::string& sigint_effect, const std::string& sighup_effect);

// The next request that a signal has made.
SolverObserver::Request TakeSignalRequest();

// An observer that passes those requests on.
template <class Observer>
class WithSignals : public Observer {
 public:
  using Observer::Observer;
  SolverObserver::Request Poll() override { return TakeSignalRequest(); }
};

}  // namespace crema::tools
