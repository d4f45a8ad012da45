// How a SolverDriver keeps its inner solver in step with the outer one.
#include "compat/solvers/driver.h"

#include <boost/make_shared.hpp>

#include "caffe/parallel.hpp"
#include "caffe/sgd_solvers.hpp"
#include "compat/messages.h"
#include "compat/mode.h"
#include "compat/nets/named_net.h"
#include "distributed/socket_group.h"

namespace caffe::detail {

template <typename Dtype>
void SolverDriver<Dtype>::Init(crema::SolverDefinition definition) {
  definition_ = std::move(definition);
  crema::proto::SolverParameter& settings = definition_.message;
  if (!IsProgramsSolverType<Dtype>(settings.type())) {
    LOG_IF(WARNING, !rule_.empty() && settings.has_type() && settings.type() != rule_)
        << origin().Where("type") << ": type is " << settings.type()
        << ", but the class decides, and that is " << rule_ << "Solver";
    if (!rule_.empty()) settings.set_type(rule_);
  }
  outer_.param_ = Converted<SolverParameter>(settings);
  outer_.iter_ = outer_.current_step_ = 0;
  outer_.updated_iter_ = -1;
  loads_weights_ = true;
  MakeNets(/*training=*/true, /*tests=*/true);
  Current();
}

template <typename Dtype>
void SolverDriver<Dtype>::MakeNets(bool training, bool tests) {
  const crema::SolverDefinition solver = Definition();
  const vector<crema::NetDefinition> nets = crema::NetsOf(solver, crema::StartingWeightsOf(solver));
  crema::Context context =
      training ? NewContext(kTypeOf<Dtype>) : outer_.net_->named()->net()->context().Alone();
  const auto make = [](const crema::NetDefinition& net, const crema::Context& where) {
    return boost::make_shared<Net<Dtype>>(std::make_shared<NamedNet>(net, where));
  };
  if (training) {
    if (solver.message.random_seed() >= 0) context.seed = solver.message.random_seed();
    if (Caffe::solver_count() != 1 || Caffe::solver_rank() != 0)
      context.Join(
          std::make_shared<crema::SocketGroup>(Caffe::solver_rank(), Caffe::solver_count()));
    outer_.net_ = make(nets[0], context);
  }
  if (!tests) return;
  outer_.test_nets_.clear();
  for (const crema::NetDefinition& net : std::span(nets).subspan(1)) {
    context.seed = crema::Random(context.seed).Bits(0);
    outer_.test_nets_.push_back(make(net, context.Alone()));
  }
}

template <typename Dtype>
bool SolverDriver<Dtype>::is_stock() const {
  const std::array stock = {&typeid(Solver<Dtype>),         &typeid(SGDSolver<Dtype>),
                            &typeid(NesterovSolver<Dtype>), &typeid(AdaGradSolver<Dtype>),
                            &typeid(RMSPropSolver<Dtype>),  &typeid(AdaDeltaSolver<Dtype>),
                            &typeid(AdamSolver<Dtype>)};
  return std::ranges::any_of(stock, [&](auto* type) { return *type == typeid(outer_); });
}

// Whether a step must call the program's code. A plain NCCL callback does not count, because the
// inner solver averages the gradients within its own step.
template <typename Dtype>
bool SolverDriver<Dtype>::CallsProgram() const {
  const auto is_programs = [](auto* callback) { return typeid(*callback) != typeid(NCCL<Dtype>); };
  return !is_stock() || std::ranges::any_of(outer_.callbacks_, is_programs) ||
         std::ranges::any_of(Nets(), &Net<Dtype>::watches_layers);
}

template <typename Dtype>
crema::RateSchedule SolverDriver<Dtype>::Schedule() {
  rates_ = Converted<crema::proto::SolverParameter>(outer_.param_);
  auto schedule = origin().WithErrorContext("", [&] { return crema::RateSchedule(rates_); });
  if (inner_) schedule.plateau = inner_->plateau();
  return schedule;
}

template <typename Dtype>
vector<Net<Dtype>*> SolverDriver<Dtype>::Nets() const {
  vector<Net<Dtype>*> nets = {outer_.net_.get()};
  for (const auto& test : outer_.test_nets_) nets.push_back(test.get());
  return nets;
}

// Returns the addresses that the inner solver depends on: its nets, and the weights' memory.
template <typename Dtype>
vector<const void*> SolverDriver<Dtype>::Parts() const {
  vector<const void*> parts;
  for (Net<Dtype>* net : Nets()) parts.push_back(net->named()->net().get());
  for (const crema::Weight& weight : outer_.net_->named()->model().weights)
    parts.push_back(weight.blob->data().ReadDevice());
  return parts;
}

template <typename Dtype>
string SolverDriver<Dtype>::SettingsButRate() const {
  SolverParameter settings = outer_.param_;
  settings.clear_base_lr();
  return settings.SerializePartialAsString();
}

template <typename Dtype>
crema::SolverDefinition SolverDriver<Dtype>::Definition() const {
  crema::SolverDefinition definition{Converted<crema::proto::SolverParameter>(outer_.param_),
                                     origin()};
  crema::proto::SolverParameter& settings = definition.message;
  settings.set_type(!rule_.empty()                                 ? rule_
                    : IsProgramsSolverType<Dtype>(settings.type()) ? "SGD"
                                                                   : outer_.param_.type());
  return definition;
}

template <typename Dtype>
void SolverDriver<Dtype>::Refresh() {
  crema::Require(outer_.net_ && std::ranges::count(outer_.test_nets_, nullptr) == 0 &&
                     std::ssize(outer_.test_nets_) <= outer_.param_.test_iter_size(),
                 "a solver needs a training net, and a test_iter for each test net");
  outer_.net_->named()->NoticeWeights();
  outer_.net_->named()->BeforeWritingWeights();
  if (is_driving_) {
    crema::Require(Parts() == parts_,
                   "a solver's nets, and their weights' memory, can be replaced only between "
                   "calls of Step");
  } else {
    if (!inner_ || Parts() != parts_ || (!is_stock() && SettingsButRate() != settings_)) Rebuild();
    inner_->set_alone(std::ranges::none_of(outer_.callbacks_, [](auto* callback) {
      return dynamic_cast<NCCL<Dtype>*>(callback) != nullptr;
    }));
  }
}

template <typename Dtype>
crema::Solver& SolverDriver<Dtype>::Current() {
  Refresh();
  if (outer_.param_.base_lr() != inner_->settings().base_lr())
    inner_->set_base_rate(outer_.param_.base_lr());
  outer_.iter_ = outer_.iter();
  outer_.updated_iter_ = -1;
  crema::Require(outer_.iter_ >= 0, "a solver's iter_ cannot be ", outer_.iter_);
  if (outer_.iter_ != inner_->iteration()) inner_->set_iteration(outer_.iter_);
  return *inner_;
}

template <typename Dtype>
void SolverDriver<Dtype>::Rebuild() {
  NamedNet& training = *outer_.net_->named();
  crema::SolverNets nets{training.definition(), training.net()};
  for (const auto& test : outer_.test_nets_) {
    outer_.param_.ema_decay() > 0 ? test->named()->FollowAverageOf(training)
                                  : test->ShareTrainedLayersWith(outer_.net_.get());
    nets.tests.push_back(test->named()->net());
  }
  crema::SolverDefinition definition = Definition();
  if (!loads_weights_) definition.message.clear_weights();
  // An unknown lr_policy is no error yet. A subclass may implement it, and while the Solver's
  // constructor runs, there is no telling whether the object belongs to a subclass.
  has_own_policy_ = !crema::RateSchedule::IsKnown(definition.message.lr_policy());
  if (has_own_policy_) {
    definition.message.set_lr_policy("fixed");
    definition.message.clear_min_lr();
  }
  if (definition.message.debug_info()) training.ExposeAll();  // That logs every blob.
  auto next = std::make_unique<crema::Solver>(std::move(definition), nets);
  loads_weights_ = false;
  if (inner_) next->TakeOver(*inner_);
  FollowHistory(*next);
  inner_ = std::move(next);
  parts_ = Parts();
  settings_ = SettingsButRate();
  blob_update_.emplace(training.net()->context().device);
}

// Points history_ at the history of the next inner solver. Blobs that a subclass has added or
// replaced are kept, as long as the history's shapes are unchanged.
template <typename Dtype>
void SolverDriver<Dtype>::FollowHistory(const crema::Solver& next) {
  const auto state_of = [&](const std::shared_ptr<crema::Blob>& blob) {
    return std::make_shared<BlobState>(blob, outer_.net_->named()->net()->context().device,
                                       /*is_weight=*/false);
  };
  const auto shape_of = [](const std::shared_ptr<crema::Blob>& blob) { return blob->shape(); };
  if (inner_ && std::ranges::equal(inner_->history(), next.history(), {}, shape_of, shape_of)) {
    for (size_t i = 0; i < std::min(outer_.history_.size(), next.history().size()); ++i) {
      const shared_ptr<Blob<Dtype>>& blob = outer_.history_[i];
      if (blob && &blob->state()->blob() == inner_->history()[i].get())
        blob->Follow(state_of(next.history()[i]));
    }
    return;
  }
  outer_.history_.clear();
  for (const std::shared_ptr<crema::Blob>& blob : next.history())
    outer_.history_.push_back(boost::make_shared<Blob<Dtype>>(state_of(blob)));
  outer_.update_ = BlobsLikeWeights();
  outer_.temp_ = BlobsLikeWeights();
}

template <typename Dtype>
vector<shared_ptr<Blob<Dtype>>> SolverDriver<Dtype>::BlobsLikeWeights() const {
  const NamedNet& net = *outer_.net_->named();
  const std::shared_ptr<crema::Device>& device = net.net()->context().device;
  vector<shared_ptr<Blob<Dtype>>> blobs;
  for (const crema::Weight& weight : net.model().weights) {
    blobs.push_back(boost::make_shared<Blob<Dtype>>(std::make_shared<BlobState>(
        std::make_shared<crema::Blob>(device, weight.blob->shape(), kTypeOf<Dtype>), device,
        /*is_weight=*/false)));
  }
  return blobs;
}

template class SolverDriver<float>;
template class SolverDriver<double>;

}  // namespace caffe::detail
