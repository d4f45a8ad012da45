#include "solvers/solver.h"

#include <glog/logging.h>

#include <algorithm>
#include <numeric>

#include "io/files.h"
#include "runtime/reports/debug_info.h"
#include "runtime/reports/non_finite.h"
#include "runtime/weights/weights_file.h"
#include "solvers/detection/eval_type.h"
#include "solvers/parallel/rank_consensus.h"
#include "solvers/preflight.h"

namespace crema {
namespace {

void CheckSettings(const proto::SolverParameter& s) {
  RequireField(s.iter_size() > 0, "iter_size", "must be positive, not ", s.iter_size());
  for (const auto& [field, value] : {std::pair{"max_iter", s.max_iter()},
                                     {"display", s.display()},
                                     {"snapshot", s.snapshot()},
                                     {"test_interval", s.test_interval()}}) {
    RequireField(value >= 0, field, "must not be negative, but is ", value);
  }
  RequireField(s.ema_decay() >= 0 && s.ema_decay() < 1, "ema_decay",
               "must be at least 0 and below 1, not ", s.ema_decay());
}

// Whether a test net's weight is in the same memory as one of the training net's.
bool IsShared(const Weight& weight, const Model& training) {
  const auto memory_of = [](const Weight& each) { return each.blob->data().ReadDevice(); };
  return std::ranges::count(training.weights, memory_of(weight), memory_of) > 0;
}

// Returns the layers of a test net that have weights which the training net does not share.
std::vector<const ModelLayer*> UntrainedLayers(const Model& test, const Model& training) {
  std::vector<const ModelLayer*> layers;
  for (const Weight& weight : test.weights) {
    if (IsShared(weight, training)) continue;
    const ModelLayer* owner = &test.layers[weight.owner];
    if (layers.empty() || layers.back() != owner) layers.push_back(owner);
  }
  return layers;
}

}  // namespace

Solver::Solver(const SolverDefinition& definition, const Context& context,
               const SolverState* resumed)
    : Solver(definition, SolverNets::Build(definition, context, resumed), resumed) {}

Solver::Solver(SolverDefinition definition, SolverNets nets, const SolverState* resumed)
    : definition_(std::move(definition)),
      training_(std::move(nets.definition)),
      snapshot_prefix_(SnapshotPrefix(definition_)),
      net_(std::move(nets.training)),
      test_nets_(std::move(nets.tests)) {
  definition_.origin.WithErrorContext("", [&] {
    CheckSettings(settings());
    schedule_.emplace(settings());
    best_ = BestScore::From(settings(), test_nets_);
  });

  LOG_IF(WARNING, std::ranges::none_of(net_->model().graph.values, &Value::loss_weight))
      << training_.origin.Where() << ": the training net has no loss, so it learns nothing";
  RequireSnapshotsFit(definition_, net_->model(), definition_.origin.WithErrorContext("", [&] {
    return UpdateRule::From(settings()).histories;
  }));
  definition_.origin.WithErrorContext("", [&] { updater_.emplace(settings(), *net_); });
  if (group()) all_reduce_.emplace(*net_);
  if (settings().ema_decay() > 0) average_.emplace(settings().ema_decay(), *net_);
  for (int i = 0; i < std::ssize(test_nets_); ++i) {
    Net& test = *test_nets_[i];
    average_ ? average_->ShareWith(test) : test.ShareWeightsWith(*net_);
    CheckEvalType(definition_, test);
    WarnUnlessWholeEpochs(test, settings().test_iter(i),
                          definition_.origin.Where("test_iter") + ": test_iter");
    for (const ModelLayer* layer : UntrainedLayers(test.model(), net_->model())) {
      LOG(WARNING) << layer->origin.Where() << ": " << LayerSubject(layer->name)
                   << "is not in the training net, so its weights are never trained";
    }
  }
  resumed ? Resume(*resumed) : LoadStartingWeights();
}

// This runs just before the first step, since a program may write the weights until then.
void Solver::Begin() {
  if (is_first_rank()) WarnOfZeroWeights(net_->model());
  if (group()) {
    if (is_first_rank()) WarnOfUnsharedData(net_->model());
    std::string nets = Fingerprint(net_->model());
    for (const std::shared_ptr<Net>& test : test_nets_) nets += Fingerprint(test->model());
    const Context& context = net_->context();
    RequireConsensus(
        *group(),
        {{"net", nets},
         {"solver", Fingerprint(settings())},
         {"kind of device or precision",
          Text(context.device->is_host(), SizeOf(context.dtype), context.dtype == DType::kFloat16)},
         {"snapshot to resume from", Text(iteration_, ' ', context.seed)}});
    all_reduce_->ShareWeights();
    LOG_IF(INFO, is_first_rank()) << "Training on " << group()->size()
                                  << " ranks, which add their gradients through "
                                  << context.reducer->name();
  }
  has_begun_ = true;
}

void Solver::LoadStartingWeights() {
  std::optional<std::vector<std::string>> unloaded;
  for (const std::string& path : StartingWeightsOf(definition_)) {
    LOG(INFO) << "Finetuning from " << path;
    const StoredWeights weights = StoredWeights::Read(path);
    const std::vector<std::string> left = weights.LoadInto(net_->model());
    if (!unloaded) unloaded = left;
    std::erase_if(*unloaded, [&](auto& layer) { return std::ranges::count(left, layer) == 0; });
    for (const std::shared_ptr<Net>& test : test_nets_) {
      if (!UntrainedLayers(test->model(), net_->model()).empty()) weights.LoadInto(test->model());
    }
  }
  for (const std::string& layer : unloaded.value_or(std::vector<std::string>())) {
    LOG(WARNING) << LayerSubject(layer) << "is in no weights file, and starts from its fillers";
  }
}

void Solver::set_base_rate(float rate) {
  // A trial on a copy checks the rate, so that a bad one leaves the solver as it was.
  proto::SolverParameter changed = settings();
  changed.set_base_lr(rate);
  const RateSchedule trial(changed);
  definition_.message.set_base_lr(rate);
  const Plateau kept = plateau();
  schedule_.emplace(settings()).plateau = kept;
}

void Solver::set_seed(uint64_t seed) {
  net_->set_seed(seed);
  for (const std::shared_ptr<Net>& test : test_nets_) test->set_seed(seed = Random(seed).Bits(0));
}

void Solver::set_alone(bool is_alone) {
  if (std::exchange(is_alone_, is_alone) == is_alone || !all_reduce_) return;
  has_begun_ = false;
  replayers_ = {};  // A recording is only valid with the all-reduce, or only without it.
}

void Solver::ShareWeights() {
  if (all_reduce_) all_reduce_->ShareWeights();
}

// A rank without overrides contributes the sum of its iter_size losses, so this one converts its
// mean to a sum, and back.
double Solver::AverageOverRanks(double loss) {
  if (!all_reduce_) return loss;
  const double sum = loss * settings().iter_size();
  net_->context().device->Upload(updater_->loss(), &sum, sizeof sum);
  all_reduce_->AfterBackward(updater_->loss());
  return updater_->ReadState().loss / settings().iter_size();
}

void Solver::ApplyUpdate() {
  updater_->Stage(iteration_, schedule_->Rate(iteration_));
  for (const Weight& weight : net_->model().weights) weight.blob->data().ReadDevice();
  updater_->Update();
  updater_->Finish();
}

void Solver::UpdateAverage() {
  if (average_) average_->Update();
}

bool Solver::Solve(SolverObserver& observer) {
  if (is_first_rank() &&
      (settings().snapshot() > 0 || settings().snapshot_after_train() || best_)) {
    WithErrorContext(definition_.origin.Where("snapshot_prefix"),
                     [&] { PrepareToWrite(snapshot_prefix_); });
  }
  const bool finished = Step(settings().max_iter() - iteration_, observer);
  if (settings().snapshot_after_train()) SnapshotUnlessTaken(observer);
  if (!finished) return false;
  if (IsDue(settings().display())) {
    observer.OnFinalRun();
    observer.OnFinalLoss(iteration_,
                         MeanOfRecentLosses(MeanOverRanks(group(), {Forward(*net_)}).loss));
    if (group()) all_reduce_->AverageStatistics();
  }
  return !IsDue(settings().test_interval()) || Test(observer);
}

bool Solver::Step(int count, SolverObserver& observer) {
  if (!has_begun_) Begin();
  bool goes_on = true;
  for (int done = 0; goes_on && done < count; ++done) {
    const bool tests =
        IsDue(settings().test_interval()) && (iteration_ > 0 || settings().test_initialization());
    if (tests && !Test(observer)) return false;
    const bool displays = IsDue(settings().display());
    const int current = iteration_;
    if (overrides_) {
      TrainOnceWithOverrides(observer, displays);
    } else {
      observer.OnRuns();
      TrainOnce(displays && settings().debug_info());
    }
    if (average_) average_->Update();
    // A GPU is left to run ahead between displays.
    if (displays || net_->context().device->is_host()) CheckHealth();
    if (displays && !overrides_) Display(observer, current, SmoothedLoss());
    if ((settings().lr_policy() == "multistep" || schedule_->follows_loss()) &&
        schedule_->Steps(current) > schedule_->Steps(current - 1)) {
      observer.OnRateStep(current, schedule_->Steps(current));
    }
    if (displays) observer.OnRate(current, updater_->ReadState().rate);
    observer.OnStep(iteration_);
    if (IsDue(settings().snapshot())) SnapshotUnlessTaken(observer);
    goes_on = Obey(observer);
  }
  CheckHealth();
  return goes_on;
}

void Solver::TrainOnce(bool logs_magnitudes) {
  const int runs = settings().iter_size();
  updater_->Stage(iteration_, schedule_->Rate(iteration_));
  net_->set_run(uint64_t(iteration_) * runs);
  for (int run = 0; run < runs; ++run) {
    const bool first = run == 0, last = run == runs - 1;
    net_->Stage();
    PlanSequence& plans = net_->plans();
    plans.StageBackward();
    const auto queue = [&] {
      if (first) updater_->ClearDiffs();
      plans.Forward();
      plans.AddLoss(updater_->loss());
      last&& group() ? all_reduce_->Backward(updater_->loss_scale(), updater_->loss())
                     : plans.Backward(updater_->loss_scale());
      if (logs_magnitudes) {
        LogForwardMagnitudes(net_->model());
        LogBackwardMagnitudes(net_->model());
      }
      if (last && schedule_->follows_loss()) FollowLoss(updater_->ReadState().loss / runs);
      if (last) updater_->Update();
    };
    if (logs_magnitudes || schedule_->follows_loss() || !plans.is_recordable()) {
      queue();
      continue;
    }
    replayers_[first][last].Run(
        *net_->context().device, [&] { return plans.binding(); }, std::ref(queue));
  }
  updater_->Finish();
  ++iteration_;
}

// The display comes before the update, as in Caffe, because an override may log its rate.
void Solver::TrainOnceWithOverrides(SolverObserver& observer, bool displays) {
  net_->set_run(uint64_t(iteration_) * settings().iter_size());
  const double loss = overrides_->ComputeGradients();
  if (!std::isfinite(loss)) {
    updater_->NoteLoss(iteration_, loss);
    CheckHealth();
  }
  if (displays) Display(observer, iteration_, MeanOfRecentLosses(loss));
  if (schedule_->follows_loss()) FollowLoss(loss);
  overrides_->Update();
  updater_->NoteLoss(iteration_++, loss);
}

void Solver::Display(SolverObserver& observer, int iteration, double loss) {
  observer.OnDisplay({iteration, loss, MeanOverRanks(group(), {0, ReadScores(*net_)}).scores});
}

// Lets the "plateau" policy see this step's loss, and sets the rate for this step's update.
void Solver::FollowLoss(double loss) {
  schedule_->plateau.Observe(settings(), iteration_, MeanOfRecentLosses(loss));
  updater_->set_rate(schedule_->Rate(iteration_));
}

// Waits for the device, and throws if a kernel has reported a fault or training has diverged.
void Solver::CheckHealth() {
  net_->plans().CheckFaults();
  const int diverged_at = updater_->ReadState().diverged_at;
  if (diverged_at == StepState::kNever) return;
  // Every update since the divergence was skipped, so the step can be repeated to find the cause.
  std::string cause;
  for (int run = 0; cause.empty() && run < settings().iter_size(); ++run) {
    cause = TraceNonFinite(training_, *net_, uint64_t(diverged_at) * settings().iter_size() + run);
  }
  cause = FirstOverRanks(group(), cause);
  throw ConsensusError(
      Text(definition_.origin.file,
           ": training diverged: the loss or its gradient is not finite at iteration ", diverged_at,
           cause.empty() ? "" : " (" + cause + ")", "; try a lower base_lr, or clip_gradients"));
}

double Solver::SmoothedLoss() const { return MeanOfRecentLosses({}); }

std::vector<double> Solver::RecentLosses() const {
  const std::vector<double> ring = updater_->ReadRecentLosses();
  std::vector<double> losses;
  for (int at = std::max(first_iteration_, iteration_ - settings().average_loss()); at < iteration_;
       ++at)
    losses.push_back(ring[at % ring.size()]);
  return losses;
}

double Solver::MeanOfRecentLosses(std::optional<double> one_more) const {
  std::vector<double> losses = RecentLosses();
  if (one_more) losses.push_back(*one_more);
  if (std::ssize(losses) > settings().average_loss()) losses.erase(losses.begin());
  return losses.empty() ? 0
                        : std::accumulate(losses.begin(), losses.end(), 0.0) /
                              static_cast<double>(losses.size());
}

bool Solver::Test(SolverObserver& observer) {
  CheckHealth();
  for (int net = 0; net < std::ssize(test_nets_); ++net) {
    if (!Test(net, observer)) return false;
  }
  return true;
}

bool Solver::Test(int net, SolverObserver& observer) {
  Require(net >= 0 && net < std::ssize(test_nets_), "the solver has no test net #", net);
  // The number of earlier tests is derived from the iteration, so that a resumed run tests on the
  // same batches as an uninterrupted one.
  const uint64_t earlier_tests =
      std::max(0, iteration_ / settings().test_interval() - !settings().test_initialization());
  // The ranks divide the batches, so they cannot agree to stop or snapshot until all have finished.
  const Ranks ranks = group() ? net_->context().ranks() : Ranks{};
  const int64_t batches = settings().test_iter(net), first = batches * ranks.own / ranks.count;
  const int own = static_cast<int>(batches * (ranks.own + 1) / ranks.count - first);
  Net& test = *test_nets_[net];
  const auto is_live = [&](const Weight& weight) { return IsShared(weight, net_->model()); };
  LOG_IF(WARNING, has_average() && std::ranges::any_of(test.model().weights, is_live))
      << "test net #" << net
      << " was made to share the training net's weights, so it does not judge their average";
  test.set_run(earlier_tests * batches + first);
  observer.OnTestBegin(iteration_, net);
  EvaluationSum sum;
  DetectionTally detections = TallyFor(settings(), test);
  for (int batch = 0; batch < own; ++batch) {
    const Evaluation part{Forward(test), ReadScores(test)};
    sum.Add(part, 1);
    detections.Add(part.scores);
    if (!group() && !Obey(observer)) return false;
  }
  Evaluation result = MeanOverRanks(group(), sum.Mean(), own);
  detections.Summarize(result, group());
  observer.OnTestEnd(iteration_, result);
  SaveIfBest(net, result, observer);
  return true;
}

// Takes a snapshot if any rank's observer asks for one. Returns false if any asks to stop.
bool Solver::Obey(SolverObserver& observer) {
  const ConsensusRequests requests = RequestsOverRanks(group(), observer.Poll());
  if (requests.snapshot) SnapshotUnlessTaken(observer);
  return !requests.stop;
}

}  // namespace crema
