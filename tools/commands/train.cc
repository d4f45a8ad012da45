#include <gflags/gflags.h>
#include <glog/logging.h>

#include <algorithm>
#include <iomanip>

#include "solvers/caffe_log.h"
#include "solvers/training.h"
#include "tools/net_flags.h"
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

// Shows a progress bar, test results and saved files on a terminal. Caffe's log still goes to
// --log_dir, if that is set.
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

  void OnWeightsSaved(const std::string& what, const std::string& path) override {
    CaffeLog::OnWeightsSaved(what, path);
    bar_.Print("saved " + path);
  }

 private:
  ProgressBar bar_;
};

void KeepLogOffTerminal() {
  if (FLAGS_logtostderr) FLAGS_minloglevel = std::max(FLAGS_minloglevel, google::GLOG_WARNING);
  FLAGS_alsologtostderr = false;
  FLAGS_stderrthreshold = google::GLOG_WARNING;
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

void Train(const Arguments& arguments) {
  if (IsOnTerminal()) KeepLogOffTerminal();
  Training training([&] { return SolverFromFlags(arguments); }, {.device = DeviceOptionsFromFlags(),
                                                                 .gpus = GpusFromFlags(),
                                                                 .follows_solver_mode = true,
                                                                 .joins_mpi_job = true,
                                                                 .snapshot = FLAGS_snapshot,
                                                                 .resumes_newest = FLAGS_resume});
  CatchSignals(FLAGS_sigint_effect, FLAGS_sighup_effect);
  training.Run([&](Solver& solver) {
    if (solver.net().context().ranks().own == 0) return SolveAndShow(solver);
    // In each process, only the first rank polls for signals.
    WithSignals<SolverObserver> listening;
    SolverObserver silent;
    solver.Solve(&solver == &training.solver() ? listening : silent);
  });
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
