#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "distributed/mpi_job.h"
#include "solvers/solver.h"

namespace crema {

struct TrainingOptions {
  DeviceOptions device;
  // With several GPUs, each gets a rank on a thread of its own. In an MPI job, a machine's ranks
  // take these GPUs round-robin instead.
  std::vector<int> gpus;
  // Whether to honour `solver_mode: GPU`. Solver files move between machines, so training falls
  // back to the CPU if no GPU is usable.
  bool follows_solver_mode = false;
  // Whether the process becomes a rank of the MPI job that launched it, if one did. An error then
  // ends the process, because the other ranks may be waiting for this one.
  bool joins_mpi_job = false;

  std::string snapshot;           // A solver state to resume from.
  bool resumes_newest = false;    // Resumes from the newest intact snapshot, if any.
  std::vector<std::string> keep;  // See NetOptions.
};

// The one way to start training: it chooses the devices, joins the other ranks, and makes this
// process's solvers, which begin from their weights or from a snapshot.
class Training {
 public:
  // `read` gives the solver's settings. It is called once the job is joined, so that all ranks end
  // if one cannot read them.
  Training(const std::function<SolverDefinition()>& read, const TrainingOptions& options);

  // Returns the solver of this process's first rank. If there are no other ranks, the caller may
  // drive it step by step.
  Solver& solver() { return solvers_.front(); }

  // Calls `body` with each of this process's solvers, in parallel, and then leaves any MPI job.
  void Run(const std::function<void(Solver&)>& body);

 private:
  void Start(const SolverDefinition& definition, const TrainingOptions& options);
  void RunAsRank(int rank, const std::function<void()>& body);
  void LeaveJob();

  std::shared_ptr<MpiJob> job_;
  std::deque<Solver> solvers_;
};

}  // namespace crema
