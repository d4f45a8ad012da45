#include <gflags/gflags.h>
#include <glog/logging.h>

#include <algorithm>
#include <deque>
#include <iomanip>
#include <iostream>
#include <thread>

#include "backend/gpu_module.h"
#include "distributed/mpi_job.h"
#include "distributed/thread_group.h"
#include "solvers/caffe_log.h"
#include "solvers/rank_consensus.h"
#include "solvers/solver.h"
#include "tools/net_flags.h"
#include "tools/placement.h"
#include "tools/tensor_board.h"
#include "tools/terminal/progress_bar.h"
#include "tools/terminal/signals.h"

DEFINE_string(solver, "", "the solver's prototxt");
DEFINE_string(snapshot, "", "a .solverstate to resume from");
DEFINE_bool(resume, false, "resumes from the newest whole snapshot, if there is one");
DEFINE_string(tensorboard, "", "a folder to write TensorBoard's event files in");
DEFINE_string(sigint_effect, "stop", "what SIGINT does: stop, snapshot or none");
DEFINE_string(sighup_effect, "snapshot", "what SIGHUP does");

namespace crema::tools {
namespace {

int64_t ImagesPerStep(Solver& solver) {
  const Shape& first = solver.net().model().graph.values.front().shape;
  return (first.num_axes() > 0 ? first[0] : 1) * solver.settings().iter_size() *
         solver.net().context().ranks().count;
}

// What a person at a terminal sees. Caffe's log still goes to --log_dir, if that is set.
class TerminalDisplay : public CaffeLog {
 public:
  explicit TerminalDisplay(Solver& solver)
      : CaffeLog(solver),
        bar_(solver.iteration(), solver.settings().max_iter(), ImagesPerStep(solver)) {}

  void OnStep(int finished) override {
    if (!bar_.IsDue(finished)) return;
    bar_.Draw(finished,
              Text("loss ", std::setprecision(4), std::showpoint, solver().SmoothedLoss()));
  }

  void OnTestEnd(int iteration, const Evaluation& result) override {
    CaffeLog::OnTestEnd(iteration, result);
    std::string line = Text("test at iteration ", iteration, ':');
    for (const Score& score : result.scores) {
      line += Text("  ", score.name, ' ', std::setprecision(4), score.value);
    }
    bar_.Print(line);
  }

  void OnSnapshot(const std::string& weights_path, const std::string& state_path) override {
    CaffeLog::OnSnapshot(weights_path, state_path);
    bar_.Print("saved " + weights_path);
  }

 private:
  ProgressBar bar_;
};

void KeepLogOffTerminal() {
  if (FLAGS_logtostderr) FLAGS_minloglevel = std::max(FLAGS_minloglevel, google::GLOG_WARNING);
  FLAGS_alsologtostderr = false;
  FLAGS_stderrthreshold = google::GLOG_WARNING;
}

// --gpu is an order. A solver file's wish for a GPU is not, since such files travel. In an MPI job,
// the ranks of a machine go round its GPUs, and share out its CPUs.
Context ContextFor(const SolverDefinition& solver, Group* job) {
  DeviceOptions options = DeviceOptionsFromFlags();
  const int local_rank = job ? LocalRank(*job) : 0;
  if (const int share = job ? ShareOutCpus(*job) : 0; options.threads == 0) options.threads = share;
  if (const std::vector<int> gpus = GpusFromFlags(); !gpus.empty())
    options.gpu = gpus[local_rank % gpus.size()];
  const proto::SolverParameter& settings = solver.message;
  if (!options.gpu && settings.has_solver_mode() && settings.solver_mode() == settings.GPU) {
    try {
      options.gpu = job ? local_rank % std::max(GpuModule::Get().Count(), 1) : settings.device_id();
      return Context::Create(options);
    } catch (const Error& error) {
      LOG(WARNING) << solver.origin.Where("solver_mode")
                   << ": training on the CPU instead: " << error.what();
      options.gpu.reset();
    }
  }
  return Context::Create(options);
}

SolverDefinition SolverFromFlags(const Arguments& arguments) {
  Require(FLAGS_snapshot.empty() || FLAGS_weights.empty(),
          "--snapshot resumes a run and --weights starts one, so give only one of them");
  Require(FLAGS_snapshot.empty() || !FLAGS_resume, "give only one of --snapshot and --resume");
  SolverDefinition definition = SolverDefinition::Read(FileFrom("solver", FLAGS_solver, arguments));
  ApplyStateFlags(*definition.message.mutable_train_state());
  if (!FLAGS_weights.empty()) {
    definition.message.clear_weights();
    definition.message.add_weights(FLAGS_weights);
  }
  return definition;
}

std::unique_ptr<SolverState> StateFromFlags(const SolverDefinition& solver) {
  if (FLAGS_resume) return SolverState::Newest(SnapshotPrefix(solver));
  return FLAGS_snapshot.empty() ? nullptr : std::make_unique<SolverState>(FLAGS_snapshot);
}

template <class Observer>
bool SolveWith(Solver& solver) {
  WithTensorBoard<WithSignals<Observer>> observer(solver, FLAGS_tensorboard);
  return solver.Solve(observer);
}

void SolveAndShow(Solver& solver) {
  LogShapes(solver.net());
  LOG(INFO) << "Solving " << solver.net().name();
  LOG(INFO) << "Learning Rate Policy: " << solver.settings().lr_policy();
  const bool finished =
      IsOnTerminal() ? SolveWith<TerminalDisplay>(solver) : SolveWith<CaffeLog>(solver);
  LOG(INFO) << (finished ? "Optimization Done." : "Optimization stopped early.");
  LOG(INFO) << "Optimization Done.";  // Caffe ends with this either way.
}

// The other ranks may be waiting for this one, so a failure ends the job there and then. An error
// that all ranks have is returned instead.
std::optional<ConsensusError> RunRank(int rank, const std::function<void()>& body,
                                      const std::function<void()>& end_job) {
  try {
    body();
  } catch (const ConsensusError& error) {
    return error;
  } catch (const std::exception& error) {
    std::cerr << Text("rank ", rank, ": ", error.what(), '\n');
    end_job();
  }
  return {};
}

void TrainInMpiJob(const Arguments& arguments, const std::shared_ptr<MpiJob>& job) {
  if (job->rank() > 0) FLAGS_minloglevel = google::GLOG_ERROR;
  std::optional<Solver> solver;  // Outside, since a GPU may never finish its work after a failure.
  const auto train = [&] {
    const SolverDefinition definition = SolverFromFlags(arguments);
    Context context = ContextFor(definition, job.get());
    context.seed = std::stoull(job->Gather(Text(context.seed))[0]);
    context.Join(job);
    solver.emplace(definition, context, StateFromFlags(definition).get());
    CatchSignals(FLAGS_sigint_effect, FLAGS_sighup_effect);
    WithSignals<SolverObserver> silent;
    job->rank() == 0 ? SolveAndShow(*solver) : void(solver->Solve(silent));
  };
  const std::optional<ConsensusError> error = RunRank(job->rank(), train, [&] { job->Abort(); });
  if (error && job->rank() == 0) std::cerr << Text(error->what(), '\n');
  solver.reset();
  job->Leave();
  if (error) std::exit(EXIT_FAILURE);
}

// A thread for each.
void TrainOnGpus(const SolverDefinition& definition, const std::vector<int>& gpus) {
  std::deque<Solver> solvers;
  std::unique_ptr<SolverState> resumed = StateFromFlags(definition);
  const int log_level = FLAGS_minloglevel;
  for (const std::shared_ptr<Group>& rank : MakeThreadGroup(static_cast<int>(gpus.size()))) {
    DeviceOptions options = DeviceOptionsFromFlags();
    options.gpu = gpus[rank->rank()];
    Require(std::ranges::count(gpus, options.gpu) == 1, "--gpu names GPU ", *options.gpu, " twice");
    Context context = Context::Create(options);
    if (!solvers.empty()) context.seed = solvers[0].net().context().seed;
    context.Join(rank);
    solvers.emplace_back(definition, context, resumed.get());
    FLAGS_minloglevel = google::GLOG_ERROR;  // The others would say the same.
  }
  FLAGS_minloglevel = log_level;
  resumed.reset();
  CatchSignals(FLAGS_sigint_effect, FLAGS_sighup_effect);
  const auto end_job = [] { std::_Exit(EXIT_FAILURE); };
  std::vector<std::jthread> others;
  for (int rank = 1; rank < std::ssize(solvers); ++rank) {
    others.emplace_back([&solvers, end_job, rank] {
      SolverObserver silent;
      RunRank(
          rank, [&] { solvers[rank].Solve(silent); }, end_job);
    });
  }
  if (const auto error = RunRank(
          0, [&] { SolveAndShow(solvers[0]); }, end_job))
    Fail(error->what());
}

void Train(const Arguments& arguments) {
  if (IsOnTerminal()) KeepLogOffTerminal();
  if (const std::shared_ptr<MpiJob> job = MpiJob::Join()) return TrainInMpiJob(arguments, job);
  const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  LOG_IF(WARNING, tasks && std::atoi(tasks) > 1)
      << "srun started " << tasks << " tasks, which each train alone; one job takes --mpi=pmix";
  const SolverDefinition definition = SolverFromFlags(arguments);
  if (const std::vector<int> gpus = GpusFromFlags(); gpus.size() > 1)
    return TrainOnGpus(definition, gpus);
  Solver solver(definition, ContextFor(definition, nullptr), StateFromFlags(definition).get());
  CatchSignals(FLAGS_sigint_effect, FLAGS_sighup_effect);
  SolveAndShow(solver);
}

}  // namespace

Command TrainCommand() {
  return {"train",
          "Trains or fine-tunes a net.",
          "--solver=FILE [FLAGS]",
          "--solver=models/fashion_mnist/solver.prototxt",
          WithNetFlags({"solver", "weights", "snapshot", "resume", "tensorboard", "sigint_effect",
                        "sighup_effect"}),
          Train};
}

}  // namespace crema::tools
