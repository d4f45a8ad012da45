#include <gflags/gflags.h>
#include <glog/logging.h>

#include <algorithm>
#include <iomanip>

#include "solvers/solver.h"
#include "tools/caffe_log.h"
#include "tools/net_flags.h"
#include "tools/progress_bar.h"
#include "tools/tensor_board.h"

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
  return (first.rank() > 0 ? first[0] : 1) * solver.settings().iter_size();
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

// --gpu is an order. A solver file's wish for a GPU is not, since such files travel.
Context ContextFor(const SolverDefinition& solver) {
  DeviceOptions options = DeviceOptionsFromFlags();
  const proto::SolverParameter& settings = solver.message;
  if (!options.gpu && settings.has_solver_mode() && settings.solver_mode() == settings.GPU) {
    try {
      options.gpu = settings.device_id();
      return Context::Create(options);
    } catch (const Error& error) {
      LOG(WARNING) << solver.origin.Where("solver_mode")
                   << ": training on the CPU instead: " << error.what();
      options.gpu.reset();
    }
  }
  return Context::Create(options);
}

template <class Observer>
bool SolveWith(Solver& solver) {
  WithTensorBoard<Observer> observer(solver, FLAGS_tensorboard);
  return solver.Solve(observer);
}

void Train(const Arguments& arguments) {
  Require(FLAGS_snapshot.empty() || FLAGS_weights.empty(),
          "--snapshot resumes a run and --weights starts one, so give only one of them");
  Require(FLAGS_snapshot.empty() || !FLAGS_resume, "give only one of --snapshot and --resume");
  const bool on_terminal = IsOnTerminal();
  if (on_terminal) KeepLogOffTerminal();
  SolverDefinition definition = SolverDefinition::Read(FileFrom("solver", FLAGS_solver, arguments));
  ApplyStateFlags(*definition.message.mutable_train_state());
  if (!FLAGS_weights.empty()) {
    definition.message.clear_weights();
    definition.message.add_weights(FLAGS_weights);
  }
  auto resumed = FLAGS_snapshot.empty() ? nullptr : std::make_unique<SolverState>(FLAGS_snapshot);
  if (FLAGS_resume) resumed = SolverState::Newest(SnapshotPrefix(definition));
  Solver solver(definition, ContextFor(definition), resumed.get());
  resumed.reset();
  LogShapes(solver.net());

  CatchSignals(FLAGS_sigint_effect, FLAGS_sighup_effect);
  LOG(INFO) << "Solving " << solver.net().name();
  LOG(INFO) << "Learning Rate Policy: " << solver.settings().lr_policy();
  const bool finished =
      on_terminal ? SolveWith<TerminalDisplay>(solver) : SolveWith<CaffeLog>(solver);
  LOG(INFO) << (finished ? "Optimization Done." : "Optimization stopped early.");
  LOG(INFO) << "Optimization Done.";  // Caffe ends with this either way.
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
