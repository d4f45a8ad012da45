#pragma once

namespace crema {
namespace proto {
class SolverState;
}
class Net;

// Lets a caller do the parts of a step in the solver's place, so that its own code can run between
// them. The solver still decides when to test, display and take snapshots.
class SolverOverrides {
 public:
  virtual ~SolverOverrides() = default;

  // Clears the diffs, and does a step's forward and backward runs. Returns their mean loss. In a
  // job it ends with Solver::AverageOverRanks.
  virtual double ComputeGradients() = 0;
  virtual void Update() = 0;
  // Runs the net forward, for a test or for the final loss. Returns the loss.
  virtual double Forward(Net& net) = 0;
  // Writes a snapshot's .solverstate file. `progress` has everything but the history.
  virtual void WriteState(const proto::SolverState& progress) = 0;
};

}  // namespace crema
