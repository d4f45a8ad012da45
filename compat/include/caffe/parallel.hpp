#pragma once

#include "caffe/solver.hpp"

namespace boost {
class barrier;
}
namespace crema {
class SocketGroup;
}

namespace caffe {

// Makes solvers the ranks of one job, on one machine. As a solver's callback, it averages their
// gradients: through NVIDIA's NCCL where the GPUs have it, and else in host memory.
//
// Set Caffe::solver_count and solver_rank before making each solver. All ranks must then make the
// same calls of Step and Solve. They divide the testing among them, and only rank 0 logs and takes
// snapshots.
template <typename Dtype>
class NCCL : public Solver<Dtype>::Callback, public Net<Dtype>::Callback {
 public:
  // Makes a rank that Run or InitSingleProcess will join to the others.
  explicit NCCL(shared_ptr<Solver<Dtype>> solver);
  // Waits until every rank, be it a process or a thread, has given the same uid.
  NCCL(shared_ptr<Solver<Dtype>> solver, const string& uid);
  NCCL(const NCCL&) = delete;
  NCCL& operator=(const NCCL&) = delete;
  // Leaves the job. Any rank that still needs this one then throws.
  ~NCCL() override;

  static string new_uid();
  // Connects the ranks, which must be given in order. None of them may be running.
  static void InitSingleProcess(vector<NCCL*>* nccls);
  // Gives every rank the weights of rank 0.
  void Broadcast();
  // Solves with a thread for each GPU. This solver is rank 0, on the first GPU. The other solvers
  // come from SolverRegistry, and are restored from `restore` unless it is null.
  void Run(const vector<int>& gpus, const char* restore);

  // crema only stores the barrier for the program, and never waits on it.
  boost::barrier* barrier() { return barrier_; }
  void set_barrier(boost::barrier* barrier) { barrier_ = barrier; }

 protected:
  void on_start() override {}
  void on_gradients_ready() override;
  // Does nothing. crema starts the all-reduce during the backward run by itself, whatever
  // layer_wise_reduce says.
  void run(int /*layer*/) override {}

  shared_ptr<Solver<Dtype>> solver_;
  boost::barrier* barrier_ = nullptr;

 private:
  bool watches_layers() const override;
  void SolveAsRank();

  std::shared_ptr<crema::SocketGroup> group_;  // Null if the job has only one rank.
};

}  // namespace caffe
