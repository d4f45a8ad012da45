// How a SolverDriver runs steps, tests and snapshots.
#include "compat/nets/named_net.h"
#include "compat/solvers/driver.h"
#include "solvers/caffe_log.h"

namespace caffe::detail {

// Logs on rank 0. Around each run that the inner solver makes itself, it also does the bookkeeping
// that Net::Forward would.
template <typename Dtype>
class SolverDriver<Dtype>::Observer final : public crema::SolverObserver {
 public:
  explicit Observer(SolverDriver& driver)
      : driver_(driver),
        outer_(driver.outer_),
        log_(driver.inner_->net().context().ranks().own == 0
                 ? std::make_unique<crema::CaffeLog>(*driver.inner_)
                 : std::make_unique<crema::SolverObserver>()) {}

  // As in Caffe, a subclass's own requested_early_exit_ takes effect at the next test.
  Request Poll() override {
    const SolverAction::Enum action = outer_.GetRequestedAction();
    if (action == SolverAction::STOP || (is_testing_ && outer_.requested_early_exit_))
      return Request::kStop;
    return action == SolverAction::SNAPSHOT ? Request::kSnapshot : Request::kNone;
  }
  void OnRuns() override { Enter(*outer_.net_, /*is_a_step=*/true); }
  void OnStep(int /*finished*/) override {
    if (!driver_.overrides_) {
      outer_.net_->named()->AfterForward({});
      outer_.net_->named()->AfterBackward({});
    }
    driver_.Leave();
  }
  void OnFinalRun() override { Enter(*outer_.net_, /*is_a_step=*/false); }
  void OnFinalLoss(int iteration, double loss) override {
    log_->OnFinalLoss(iteration, loss);
    driver_.Leave();
  }
  void OnTestBegin(int iteration, int net) override {
    log_->OnTestBegin(iteration, net);
    is_testing_ = true;
    Enter(*outer_.test_nets_[net], /*is_a_step=*/false);
  }
  void OnTestEnd(int iteration, const crema::Evaluation& result) override {
    log_->OnTestEnd(iteration, result);
    is_testing_ = false;
    driver_.Leave();
  }
  void OnDisplay(const Display& display) override { log_->OnDisplay(display); }
  void OnRateStep(int iteration, int steps) override { log_->OnRateStep(iteration, steps); }
  // Only a subclass's ApplyUpdate knows its rate, and logs it.
  void OnRate(int iteration, double rate) override {
    if (driver_.is_stock()) log_->OnRate(iteration, rate);
  }
  void OnSnapshot(const string& weights_path, const string& state_path) override {
    log_->OnSnapshot(weights_path, state_path);
  }
  void OnWeightsSaved(const string& what, const string& path) override {
    log_->OnWeightsSaved(what, path);
  }

 private:
  void Enter(Net<Dtype>& net, bool is_a_step) const {
    if (!driver_.overrides_) net.Enter(0, static_cast<int>(net.layers().size()) - 1, is_a_step);
  }

  SolverDriver& driver_;
  Solver<Dtype>& outer_;
  std::unique_ptr<crema::SolverObserver> log_;
  bool is_testing_ = false;
};

template <typename Dtype>
void SolverDriver<Dtype>::Drive(const Run& run) {
  Current();
  Observer observer(*this);
  // A call from within a callback is part of the call that is already under way.
  if (is_driving_) return run(*inner_, observer);

  // The nets are kept alive here, in case a callback releases one.
  vector<std::shared_ptr<NamedNet>> nets;
  vector<std::unique_lock<std::recursive_mutex>> locks;
  for (Net<Dtype>* net : Nets()) locks.push_back(nets.emplace_back(net->named())->Lock());
  overrides_ = CallsProgram();
  inner_->set_overrides(overrides_ ? this : nullptr);
  is_driving_ = true;
  try {
    run(*inner_, observer);
  } catch (...) {
    is_driving_ = is_training_ = false;
    for (const std::shared_ptr<NamedNet>& net : nets) {
      if (net->is_running()) net->AfterFailure();
    }
    Leave();
    throw;
  }
  is_driving_ = is_training_ = false;
  Leave();
}

template <typename Dtype>
void SolverDriver<Dtype>::Train(const Run& run) {
  crema::Require(!is_training_, "a solver cannot take steps from within one of its own");
  Drive([&](crema::Solver& inner, crema::SolverObserver& observer) {
    if (is_stock()) RequireKnownPolicy();
    is_training_ = true;
    first_iter_ = outer_.iter_;
    outer_.losses_.clear();
    outer_.smoothed_loss_ = 0;
    run(inner, observer);
  });
}

template <typename Dtype>
void SolverDriver<Dtype>::Leave() {
  for (Net<Dtype>* net : Nets()) {
    if (net && net->named()->is_running()) net->named()->AfterForward({});
  }
  outer_.iter_ = inner_->iteration();
  for (Net<Dtype>* net : Nets()) {
    if (net) net->Leave();
  }
}

template <typename Dtype>
double SolverDriver<Dtype>::ComputeGradients() {
  Net<Dtype>& net = *outer_.net_;
  const SolverParameter& settings = outer_.param_;
  vector<typename Solver<Dtype>::Callback*>& callbacks = outer_.callbacks_;
  for (const crema::Weight& weight : net.named()->model().weights) {
    crema::Storage& diff = weight.blob->diff();
    if (diff.bytes() > 0) blob_update().device().Zero(diff.WriteDevice(), diff.bytes());
  }
  // NOLINTNEXTLINE(modernize-loop-convert): a callback may add another.
  for (size_t i = 0; i < callbacks.size(); ++i) callbacks[i]->on_start();
  const int runs = Current().settings().iter_size();
  net.set_debug_info(settings.debug_info() && settings.display() > 0 &&
                     outer_.iter_ % settings.display() == 0);
  Dtype loss = 0;
  for (int run = 0; run < runs; ++run) loss += net.ForwardBackward();
  loss /= runs;
  outer_.UpdateSmoothedLoss(loss, first_iter_, settings.average_loss());
  loss_ = loss;
  // NOLINTNEXTLINE(modernize-loop-convert): likewise.
  for (size_t i = 0; i < callbacks.size(); ++i) callbacks[i]->on_gradients_ready();
  return loss_;
}

template <typename Dtype>
void SolverDriver<Dtype>::Update() {
  const int iteration = Current().iteration();
  outer_.ApplyUpdate();
  outer_.iter_ = iteration;  // An ApplyUpdate written for a Caffe later than 1.0 adds 1 to iter_.
  outer_.net_->named()->NoticeWeights();
}

template <typename Dtype>
double SolverDriver<Dtype>::Forward(crema::Net& net) {
  for (Net<Dtype>* outer : Nets()) {
    if (outer->named()->net().get() == &net) return outer->ForwardFrom(0);
  }
  crema::Fail("a solver's nets can be replaced only between calls of Step");
}

template <typename Dtype>
void SolverDriver<Dtype>::EndUpdate() {
  outer_.net_->named()->PublishWeights();
  if (is_training_) return;
  inner_->UpdateAverage();
  outer_.updated_iter_ = outer_.iter_;
}

template <typename Dtype>
crema::SolverState::History SolverDriver<Dtype>::InnerHistory() const {
  crema::SolverState::History history;
  for (const shared_ptr<Blob<Dtype>>& blob : outer_.history_)
    history.emplace_back(blob->state(), &blob->state()->blob());
  return history;
}

template <typename Dtype>
void SolverDriver<Dtype>::WriteState(const crema::proto::SolverState& progress) {
  progress_ = progress;
  if (has_own_policy_) progress_.set_current_step(outer_.current_step_);
  outer_.SnapshotSolverState(progress.learned_net());
  progress_.Clear();
}

template <typename Dtype>
void SolverDriver<Dtype>::WriteState(const string& weights_path, bool in_hdf5) {
  const string path = Current().SnapshotPath(in_hdf5 ? ".solverstate.h5" : ".solverstate");
  crema::proto::SolverState progress = progress_;
  progress.set_iter(outer_.iter_);
  progress.set_learned_net(weights_path);
  if (!progress.has_current_step()) progress.set_current_step(outer_.current_step_);
  crema::SolverState::Write(path, std::move(progress), InnerHistory());
}

template <typename Dtype>
void SolverDriver<Dtype>::ReadState(const string& path) {
  Drive([&](crema::Solver& inner, crema::SolverObserver&) {
    const crema::SolverState state(path);
    inner.Resume(state, InnerHistory());
    outer_.iter_ = state.iteration();
    outer_.current_step_ = state.message().current_step();
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CREMA_DRIVER_STEPS(Dtype)                                                  \
  template void SolverDriver<Dtype>::Drive(const Run&);                            \
  template void SolverDriver<Dtype>::Train(const Run&);                            \
  template double SolverDriver<Dtype>::ComputeGradients();                         \
  template void SolverDriver<Dtype>::Update();                                     \
  template double SolverDriver<Dtype>::Forward(crema::Net&);                       \
  template void SolverDriver<Dtype>::EndUpdate();                                  \
  template void SolverDriver<Dtype>::WriteState(const crema::proto::SolverState&); \
  template void SolverDriver<Dtype>::WriteState(const string&, bool);              \
  template void SolverDriver<Dtype>::ReadState(const string&)
// NOLINTEND(bugprone-macro-parentheses)
CREMA_DRIVER_STEPS(float);
CREMA_DRIVER_STEPS(double);

}  // namespace caffe::detail
