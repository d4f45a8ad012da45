#include "caffe/parallel.hpp"

#include <random>
#include <thread>

#include "compat/mode.h"
#include "compat/nets/named_net.h"
#include "compat/solvers/driver.h"
#include "distributed/socket_group.h"
#include "solvers/parallel/rank_consensus.h"

namespace caffe {
namespace {

template <typename Dtype>
const crema::Context& ContextOf(Solver<Dtype>& solver) {
  return solver.net()->named()->net()->context();
}

void BecomeRank(Caffe::Brew mode, const vector<int>& gpus, int rank) {
  Caffe::set_mode(mode);
  if (mode == Caffe::GPU) Caffe::SetDevice(gpus[rank]);
  Caffe::set_solver_count(static_cast<int>(gpus.size()));
  Caffe::set_solver_rank(rank);
}

}  // namespace

template <typename Dtype>
NCCL<Dtype>::NCCL(shared_ptr<Solver<Dtype>> solver)
    : solver_(std::move(solver)),
      group_(std::dynamic_pointer_cast<crema::SocketGroup>(ContextOf(*solver_).group)) {
  const crema::Ranks ranks = ContextOf(*solver_).ranks();
  crema::Require(ranks.own == Caffe::solver_rank() && ranks.count == Caffe::solver_count(),
                 "NCCL is to be rank ", Caffe::solver_rank(), " of ", Caffe::solver_count(),
                 ", but its solver's net was made as rank ", ranks.own, " of ", ranks.count,
                 "; set solver_count and solver_rank before making the solver");
}

// Every rank takes the seed of rank 0, because the ranks must agree on how the data is divided.
template <typename Dtype>
NCCL<Dtype>::NCCL(shared_ptr<Solver<Dtype>> solver, const string& uid) : NCCL(std::move(solver)) {
  if (!group_) return;
  group_->Join(uid);
  solver_->driver().Current().set_seed(
      std::stoull(group_->Gather(crema::Text(ContextOf(*solver_).seed))[0]));
}

template <typename Dtype>
NCCL<Dtype>::~NCCL() {
  if (group_) group_->Leave();
}

template <typename Dtype>
string NCCL<Dtype>::new_uid() {
  std::random_device entropy;
  return crema::Text(std::hex, entropy(), entropy(), entropy(), entropy());
}

template <typename Dtype>
void NCCL<Dtype>::InitSingleProcess(vector<NCCL*>* nccls) {
  vector<crema::SocketGroup*> ranks;
  for (NCCL* nccl : *nccls) {
    if (nccl && !nccl->group_ && nccls->size() == 1) return;
    crema::Require(nccl && nccl->group_, "each of the ", nccls->size(),
                   " ranks needs a solver that was made with that solver_count");
    ranks.push_back(nccl->group_.get());
  }
  crema::SocketGroup::Join(ranks);
  for (NCCL* nccl : *nccls)
    nccl->solver_->driver().Current().set_seed(ContextOf(*nccls->front()->solver_).seed);
}

template <typename Dtype>
void NCCL<Dtype>::Broadcast() {
  solver_->driver().Current().ShareWeights();
  solver_->net()->named()->PublishWeights();
}

template <typename Dtype>
void NCCL<Dtype>::on_gradients_ready() {
  solver_->driver().AverageOverRanks();
  solver_->net()->named()->PublishWeights();
}

template <typename Dtype>
bool NCCL<Dtype>::watches_layers() const {
  return typeid(*this) != typeid(NCCL);
}

// On a GPU, a failure ends the process, because a GPU that waits for a failed rank never finishes.
template <typename Dtype>
void NCCL<Dtype>::SolveAsRank() {
  try {
    solver_->Solve();
  } catch (const crema::ConsensusError&) {
    throw;
  } catch (const std::exception& error) {
    if (!group_ || ContextOf(*solver_).device->is_host()) throw;
    std::cerr << crema::Text("rank ", group_->rank(), ": ", error.what(), '\n');
    std::_Exit(EXIT_FAILURE);
  }
}

template <typename Dtype>
void NCCL<Dtype>::Run(const vector<int>& gpus, const char* restore) {
  const crema::Ranks own = ContextOf(*solver_).ranks();
  crema::Require(own.own == 0 && own.count == std::ssize(gpus), "NCCL::Run was given ", gpus.size(),
                 " GPUs, but its solver was made as rank ", own.own, " of ", own.count,
                 "; call Caffe::set_solver_count before making it");
  const Caffe::Brew mode = Caffe::mode();
  SolverParameter param = solver_->param();
  param.set_type(solver_->type());

  // All solvers are made before any runs, so that an error here leaves no rank waiting.
  vector<std::unique_ptr<NCCL>> others;
  vector<NCCL*> ranks = {this};
  try {
    for (int rank = 1; rank < own.count; ++rank) {
      BecomeRank(mode, gpus, rank);
      const shared_ptr<Solver<Dtype>> solver(SolverRegistry<Dtype>::CreateSolver(param));
      crema::Require(solver->driver().is_stock() == solver_->driver().is_stock(),
                     "NCCL::Run makes the other ranks' solvers by their type, ",
                     crema::Quoted(param.type()),
                     "; a subclass needs a type() of its own, and REGISTER_SOLVER_CLASS");
      if (restore) solver->Restore(restore);
      ranks.push_back(others.emplace_back(std::make_unique<NCCL>(solver)).get());
    }
  } catch (...) {
    BecomeRank(mode, gpus, 0);
    throw;
  }
  BecomeRank(mode, gpus, 0);
  InitSingleProcess(&ranks);

  // Only the first failure is reported. The other ranks then fail merely because that rank has
  // left.
  std::exception_ptr failure;
  std::once_flag has_failed;
  const auto solve = [&](int rank) {
    NCCL& nccl = *ranks[rank];
    nccl.solver_->add_callback(&nccl);
    try {
      BecomeRank(mode, gpus, rank);
      nccl.SolveAsRank();
    } catch (...) {
      std::call_once(has_failed, [&] { failure = std::current_exception(); });
    }
    nccl.solver_->driver().RemoveCallback(&nccl);
    if (nccl.group_) nccl.group_->Leave();
  };
  {
    vector<std::jthread> threads;
    for (int rank = 1; rank < own.count; ++rank) threads.emplace_back(solve, rank);
    solve(0);
  }
  if (failure) std::rethrow_exception(failure);
}

template class NCCL<float>;
template class NCCL<double>;

}  // namespace caffe
