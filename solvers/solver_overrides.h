#pragma once

namespace crema {
namespace proto {
class SolverState;
}
class Net;

// Work that a caller does in the solver's place, so that it can step in between the parts. The
// solver still decides when to test, display and take snapshots.
class SolverOverrides {
 public:
  virtual ~SolverOverrides() = default;

  // Clears the diffs, and does a step's forward and backward runs. Returns their mean loss. In a
  // job it ends with Solver::AverageOverRanks.
  virtual double ComputeGradients() = 0;
  virtual void Update() = 0;
  // A test's run, or the one for the final loss. Returns the loss.
  virtual double Forward(Net& net) = 0;
  // Writes a snapshot's second file. `progress` has all but the history.
  virtual void WriteState(const proto::SolverState& progress) = 0;
};

}  // namespace crema
