#include "solvers/training.h"

#include <glog/logging.h>

#include <algorithm>
#include <iostream>
#include <thread>

#include "backend/cpu/thread_count.h"
#include "backend/gpu_module.h"
#include "distributed/placement.h"
#include "distributed/thread_group.h"
#include "solvers/parallel/rank_consensus.h"

namespace crema {
namespace {

// The ranks on one machine take its GPUs round-robin, and divide its CPUs between them.
Context ContextOfProcess(const SolverDefinition& solver, const TrainingOptions& options,
                         Group* job) {
  DeviceOptions device = options.device;
  Require(device.precision != Precision::kInt8, "int8 is only for inference, and cannot train");
  const int local_rank = job ? LocalRank(*job) : 0;
  if (const int share = job ? ShareOutCpus(*job) : 0; device.threads == 0)
    device.threads = std::min(share, cpu::DefaultThreadCount());
  if (!options.gpus.empty()) device.gpu = options.gpus[local_rank % options.gpus.size()];
  const proto::SolverParameter& settings = solver.message;
  const bool wishes_for_gpu = settings.has_solver_mode() && settings.solver_mode() == settings.GPU;
  if (!device.gpu && options.follows_solver_mode && wishes_for_gpu) {
    try {
      device.gpu = job ? local_rank % std::max(GpuModule::Get().Count(), 1) : settings.device_id();
      return Context::Create(device);
    } catch (const Error& error) {
      LOG(WARNING) << solver.origin.Where("solver_mode")
                   << ": training on the CPU instead: " << error.what();
      device.gpu.reset();
    }
  }
  return Context::Create(device);
}

std::vector<Context> ContextsOfThreads(const TrainingOptions& options) {
  std::vector<Context> contexts;
  for (const std::shared_ptr<Group>& rank :
       MakeThreadGroup(static_cast<int>(options.gpus.size()))) {
    DeviceOptions device = options.device;
    device.gpu = options.gpus[rank->rank()];
    Require(std::ranges::count(options.gpus, device.gpu) == 1, "--gpu names GPU ", *device.gpu,
            " twice");
    Context& context = contexts.emplace_back(Context::Create(device));
    context.seed = contexts[0].seed;
    context.Join(rank);
  }
  return contexts;
}

std::unique_ptr<SolverState> StateToResume(const SolverDefinition& solver,
                                           const TrainingOptions& options) {
  if (options.resumes_newest) return SolverState::Newest(SnapshotPrefix(solver));
  return options.snapshot.empty() ? nullptr : std::make_unique<SolverState>(options.snapshot);
}

}  // namespace

Training::Training(const std::function<SolverDefinition()>& read, const TrainingOptions& options)
    : job_(options.joins_mpi_job ? MpiJob::Join() : nullptr) {
  if (job_) {
    if (job_->rank() > 0) FLAGS_minloglevel = google::GLOG_ERROR;
    RunAsRank(job_->rank(), [&] { Start(read(), options); });
    return;
  }
  const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  LOG_IF(WARNING, options.joins_mpi_job && tasks && std::atoi(tasks) > 1)
      << "srun started " << tasks << " tasks, which each train alone; one job takes --mpi=pmix";
  Start(read(), options);
}

void Training::Start(const SolverDefinition& definition, const TrainingOptions& options) {
  std::vector<Context> contexts =
      !job_ && options.gpus.size() > 1
          ? ContextsOfThreads(options)
          : std::vector{ContextOfProcess(definition, options, job_.get())};
  if (job_) {
    contexts[0].seed = std::stoull(job_->Gather(Text(contexts[0].seed))[0]);
    contexts[0].Join(job_);
  }
  const std::unique_ptr<SolverState> resumed = StateToResume(definition, options);
  const int log_level = FLAGS_minloglevel;
  for (const Context& context : contexts) {
    // Later solvers would only repeat the first one's log.
    if (!solvers_.empty()) FLAGS_minloglevel = google::GLOG_ERROR;
    solvers_.emplace_back(definition,
                          SolverNets::Build(definition, context, resumed.get(), options.keep),
                          resumed.get());
  }
  if (contexts.size() > 1) FLAGS_minloglevel = log_level;
}

void Training::Run(const std::function<void(Solver&)>& body) {
  if (!job_ && solvers_.size() == 1) return body(solver());
  {
    std::vector<std::jthread> others;
    for (int rank = 1; rank < std::ssize(solvers_); ++rank)
      others.emplace_back([&, rank] { RunAsRank(rank, [&] { body(solvers_[rank]); }); });
    RunAsRank(job_ ? job_->rank() : 0, [&] { body(solver()); });
  }
  if (job_) LeaveJob();
}

// The other ranks may be waiting for this one, so a failure ends the job at once, without waiting
// for a GPU that may never finish. An error that all ranks share is reported only by rank 0.
void Training::RunAsRank(int rank, const std::function<void()>& body) {
  try {
    body();
  } catch (const ConsensusError& error) {
    if (!job_ && rank == 0) throw;
    if (!job_) return;
    if (rank == 0) std::cerr << Text(error.what(), '\n');
    LeaveJob();
    std::exit(EXIT_FAILURE);
  } catch (const std::exception& error) {
    std::cerr << Text("rank ", rank, ": ", error.what(), '\n');
    if (job_) job_->Abort();
    std::_Exit(EXIT_FAILURE);
  }
}

void Training::LeaveJob() {
  solvers_.clear();
  job_->Leave();
}

}  // namespace crema
