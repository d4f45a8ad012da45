#include "caffe/solver.hpp"

#include <boost/make_shared.hpp>

#include "compat/messages.h"
#include "compat/mode.h"
#include "compat/nets/named_net.h"
#include "runtime/weights/weights_file.h"
#include "solvers/caffe_log.h"

namespace caffe {

// The inner solver, for whichever nets the outer one has at the time.
template <typename Dtype>
class Solver<Dtype>::State {
 public:
  State(Solver& outer, crema::SolverDefinition settings)
      : definition(std::move(settings)), outer_(outer) {}

  crema::Solver& Current() {
    crema::Require(outer_.net_ && std::ranges::count(outer_.test_nets_, nullptr) == 0 &&
                       std::ssize(outer_.test_nets_) <= definition.message.test_iter_size(),
                   "a solver needs a training net, and a test_iter for each test net");
    outer_.net_->named()->NoticeWeights();
    outer_.net_->named()->BeforeWritingWeights();
    if (!inner_ || Parts() != parts_) Rebuild();
    if (outer_.param_.base_lr() != inner_->settings().base_lr())
      inner_->set_base_rate(outer_.param_.base_lr());
    return *inner_;
  }

  // Calls run(inner solver, observer), with all that must come before and after its runs.
  template <class Run>
  void Drive(Run run) {
    Observer observer(Current(), *this);
    vector<std::unique_lock<std::recursive_mutex>> locks;
    for (detail::NamedNet* net : Nets()) locks.push_back(net->Lock());
    try {
      run(*inner_, observer);
    } catch (...) {
      for (detail::NamedNet* net : Nets()) {
        if (net->is_running()) net->AfterFailure();
      }
      Leave();
      throw;
    }
    Leave();
  }

  crema::SolverDefinition definition;
  vector<shared_ptr<Blob<Dtype>>> history;

 private:
  class Observer final : public crema::CaffeLog {
   public:
    Observer(const crema::Solver& solver, State& state)
        : CaffeLog(solver), state_(state), outer_(state.outer_) {}

    Request Poll() override {
      const SolverAction::Enum action = outer_.action_ ? outer_.action_() : SolverAction::NONE;
      return action == SolverAction::STOP       ? Request::kStop
             : action == SolverAction::SNAPSHOT ? Request::kSnapshot
                                                : Request::kNone;
    }
    void OnRuns(int passes) override { Enter(*outer_.net_, passes, /*is_a_step=*/true); }
    void OnStep(int /*finished*/) override {
      outer_.net_->named()->AfterForward({});
      outer_.net_->named()->AfterBackward({});
      state_.Leave();
    }
    void OnFinalRun() override { Enter(*outer_.net_, 1, /*is_a_step=*/false); }
    void OnFinalLoss(int iteration, double loss) override {
      CaffeLog::OnFinalLoss(iteration, loss);
      state_.Leave();
    }
    void OnTestBegin(int iteration, int net) override {
      CaffeLog::OnTestBegin(iteration, net);
      Enter(*outer_.test_nets_[net], solver().settings().test_iter(net), /*is_a_step=*/false);
    }
    void OnTestEnd(int iteration, const crema::Evaluation& result) override {
      CaffeLog::OnTestEnd(iteration, result);
      state_.Leave();
    }

   private:
    static void Enter(Net<Dtype>& net, int passes, bool is_a_step) {
      net.Enter(0, static_cast<int>(net.layers().size()) - 1, passes, is_a_step);
    }

    State& state_;
    Solver& outer_;
  };

  vector<detail::NamedNet*> Nets() const {
    vector<detail::NamedNet*> nets = {outer_.net_->named().get()};
    for (const auto& test : outer_.test_nets_) nets.push_back(test->named().get());
    return nets;
  }

  // What the inner solver holds pointers to.
  vector<const void*> Parts() const {
    vector<const void*> parts = {outer_.net_->named()->net().get()};
    for (const auto& test : outer_.test_nets_) parts.push_back(test->named()->net().get());
    for (const crema::Weight& weight : outer_.net_->named()->model().weights)
      parts.push_back(weight.blob->data().ReadDevice());
    return parts;
  }

  void Rebuild() {
    const detail::NamedNet& training = *outer_.net_->named();
    crema::SolverNets nets{training.definition(), training.net()};
    for (const auto& test : outer_.test_nets_) {
      test->ShareTrainedLayersWith(outer_.net_.get());
      nets.tests.push_back(test->named()->net());
    }
    auto next = std::make_unique<crema::Solver>(definition, nets);
    definition.message.clear_weights();  // They are loaded once.
    if (inner_) next->TakeOver(*inner_);
    inner_ = std::move(next);
    parts_ = Parts();
    history.clear();
    for (const std::shared_ptr<crema::Blob>& blob : inner_->history()) {
      history.push_back(boost::make_shared<Blob<Dtype>>(std::make_shared<detail::BlobState>(
          blob, training.net()->context().device, /*is_weight=*/false)));
    }
  }

  void Leave() {
    for (detail::NamedNet* net : Nets()) {
      if (net->is_running()) net->AfterForward({});
    }
    outer_.iter_ = inner_->iteration();
    outer_.net_->Leave();
    for (const auto& test : outer_.test_nets_) test->Leave();
  }

  Solver& outer_;
  std::unique_ptr<crema::Solver> inner_;
  vector<const void*> parts_;
};

template <typename Dtype>
Solver<Dtype>::Solver(const SolverParameter& param, const string& type)
    : state_(std::make_unique<State>(
          *this, crema::SolverDefinition::From(
                     detail::Converted<crema::proto::SolverParameter>(param), {"solver"}))) {
  Start(type);
}

template <typename Dtype>
Solver<Dtype>::Solver(const string& param_file, const string& type)
    : state_(std::make_unique<State>(*this, crema::SolverDefinition::Read(param_file))) {
  Start(type);
}

template <typename Dtype>
Solver<Dtype>::~Solver() = default;

template <typename Dtype>
void Solver<Dtype>::Start(const string& type) {
  crema::SolverDefinition& definition = state_->definition;
  crema::proto::SolverParameter& settings = definition.message;
  LOG_IF(WARNING, !type.empty() && settings.has_type() && settings.type() != type)
      << definition.origin.Where("type") << ": type is " << settings.type()
      << ", but the class decides, and that is " << type << "Solver";
  if (!type.empty()) settings.set_type(type);
  param_ = detail::Converted<SolverParameter>(settings);

  vector<crema::NetDefinition> nets =
      crema::NetsOf(definition, crema::StartingWeightsOf(definition));
  crema::Context context = detail::NewContext(detail::kTypeOf<Dtype>);
  if (settings.random_seed() >= 0) context.seed = settings.random_seed();
  for (const crema::NetDefinition& net : nets) {
    const bool tests = net_ != nullptr;
    (tests ? test_nets_.emplace_back() : net_) =
        boost::make_shared<Net<Dtype>>(std::make_shared<detail::NamedNet>(net, context));
    context.seed = crema::Random(context.seed).Bits(0);
  }
  if (settings.debug_info()) net_->named()->ExposeAll();  // It logs every blob.
  state_->Current();
}

template <typename Dtype>
void Solver<Dtype>::Solve(const char* resume_file) {
  if (resume_file) Restore(resume_file);
  LOG(INFO) << "Solving " << net_->name();
  LOG(INFO) << "Learning Rate Policy: " << param_.lr_policy();
  state_->Drive([](crema::Solver& inner, crema::SolverObserver& observer) {
    LOG(INFO) << (inner.Solve(observer) ? "Optimization Done." : "Optimization stopped early.");
  });
}

template <typename Dtype>
void Solver<Dtype>::Step(int iterations) {
  state_->Drive([&](crema::Solver& inner, crema::SolverObserver& observer) {
    inner.Step(iterations, observer);
  });
}

template <typename Dtype>
void Solver<Dtype>::ApplyUpdate() {
  state_->Drive([](crema::Solver& inner, crema::SolverObserver&) { inner.ApplyUpdate(); });
  net_->named()->PublishWeights();
}

template <typename Dtype>
void Solver<Dtype>::Restore(const char* resume_file) {
  state_->Drive([&](crema::Solver& inner, crema::SolverObserver&) {
    inner.Resume(crema::SolverState(resume_file));
  });
}

template <typename Dtype>
void Solver<Dtype>::Snapshot() {
  state_->Drive(
      [](crema::Solver& inner, crema::SolverObserver& observer) { inner.Snapshot(observer); });
}

template <typename Dtype>
const vector<shared_ptr<Blob<Dtype>>>& Solver<Dtype>::history() {
  state_->Current();
  return state_->history;
}

template <typename Dtype>
Dtype Solver<Dtype>::GetLearningRate() {
  return static_cast<Dtype>(crema::RateSchedule(state_->Current().settings()).Rate(iter_));
}

template class Solver<float>;
template class Solver<double>;

}  // namespace caffe
