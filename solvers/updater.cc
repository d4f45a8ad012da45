#include "solvers/updater.h"

#include <algorithm>

#include "backend/launch.h"
#include "proto/solver.pb.h"
#include "solvers/sgd_kernel.h"

namespace crema {
namespace {

constexpr float kFirstLossScale = 4096;
constexpr int kMaxAverageLoss = 1 << 24;

// A frozen weight has a gradient under force_backward. As in Caffe, that is cleared at each step,
// and counts towards the norm that is clipped.
std::vector<bool> FindActiveWeights(const Model& model) {
  std::vector<bool> active(model.weights.size());
  for (const Node& node : model.graph.nodes) {
    for (const auto [id, gradient] : node.weights) {
      if (gradient || model.weights[id].lr_mult != 0) active[id] = true;
    }
  }
  return active;
}

}  // namespace

Updater::Updater(const proto::SolverParameter& settings, const Net& net)
    : settings_(settings),
      weights_(net.model().weights),
      is_active_(FindActiveWeights(net.model())),
      context_(net.context()),
      device_(*context_.device),
      state_(device_, sizeof(StepState)) {
  const std::string& penalty = settings.regularization_type();
  RequireField(penalty == "L1" || penalty == "L2", "regularization_type",
               "must be \"L1\" or \"L2\", not ", Quoted(penalty));
  RequireField(settings.average_loss() > 0 && settings.average_loss() <= kMaxAverageLoss,
               "average_loss", "must be from 1 to ", kMaxAverageLoss);
  RequireField(settings.type() == "SGD", "type", Quoted(settings.type()),
               " is not implemented; \"SGD\" is");
  RequireField(settings.solver_type() == proto::SolverParameter::SGD, "solver_type",
               "is not implemented, other than SGD");
  UseRule(Sgd{settings.momentum()});

  const StepState state{.loss_scale = context_.dtype == DType::kFloat16 ? kFirstLossScale : 1};
  device_.Upload(state_.data(), &state, sizeof state);
  squares_ = Buffer(device_, segment_count_ * sizeof(double));
  recent_losses_ = Buffer(device_, settings.average_loss() * sizeof(double));
  device_.Zero(recent_losses_.data(), recent_losses_.bytes());
}

template <class Rule>
void Updater::UseRule(const Rule& rule) {
  const bool is_l1 = settings_.regularization_type() == "L1";
  const float l1 = is_l1 ? settings_.weight_decay() : 0, l2 = is_l1 ? 0 : settings_.weight_decay();
  VisitReal(context_.dtype, [&]<class T>() {
    BuildSegments<T>(Rule::kHistory);
    const ApplyRule<Rule, T> kernel{rule, segments_.as<Segment<T>>(), state_.as<StepState>(), l1,
                                    l2};
    apply_rule_ = [this, kernel] {
      ForEachRow(device_, segment_count_, Segment<T>::kMaxSize, kernel);
    };
  });
}

template <class T>
void Updater::BuildSegments(int histories) {
  for (int slot = 0; slot < histories; ++slot) {
    for (const Weight& weight : weights_) {
      history_.push_back(
          std::make_shared<Blob>(context_.device, weight.blob->shape(), weight.blob->dtype()));
    }
  }
  std::vector<Segment<T>> segments;
  for (size_t id = 0; id < weights_.size(); ++id) {
    if (!is_active_[id]) continue;
    const Weight& weight = weights_[id];
    const int64_t count = weight.blob->count();
    for (int64_t first = 0; first < count; first += Segment<T>::kMaxSize) {
      const auto part = [&](Storage& storage) {
        return static_cast<T*>(storage.WriteDevice()) + first;
      };
      Segment<T> segment{
          .weights = part(weight.blob->data()),
          .diff = part(weight.blob->diff()),
          .size = static_cast<int>(std::min<int64_t>(count - first, Segment<T>::kMaxSize)),
          .lr_mult = weight.lr_mult,
          .decay_mult = weight.decay_mult};
      for (int slot = 0; slot < histories; ++slot) {
        segment.history[slot] = part(history_[slot * weights_.size() + id]->data());
      }
      segments.push_back(segment);
    }
  }
  segment_count_ = std::ssize(segments);
  segments_ = Buffer(device_, segments.size() * sizeof(Segment<T>));
  if (!segments.empty()) device_.Upload(segments_.data(), segments.data(), segments_.bytes());
}

void Updater::Stage(int iteration, double rate) {
  ForEach(device_, 1, BeginStep{state_.as<StepState>(), iteration, rate});
  for (size_t i = 0; i < history_.size(); ++i) {
    const size_t id = i % weights_.size();
    if (!is_active_[id]) continue;
    history_[i]->data().WriteDevice();
    weights_[id].blob->diff().WriteDevice();
  }
}

void Updater::ClearDiffs() {
  VisitReal(context_.dtype, [&]<class T>() {
    ForEachRow(device_, segment_count_, Segment<T>::kMaxSize,
               crema::ClearDiffs<T>{segments_.as<Segment<T>>()});
  });
}

void Updater::Update() {
  const bool scales_loss = context_.dtype == DType::kFloat16;
  const int64_t squares = settings_.clip_gradients() >= 0 || scales_loss ? segment_count_ : 0;
  VisitReal(context_.dtype, [&]<class T>() {
    ForEachRow(device_, squares, Segment<T>::kMaxSize,
               SumSquaredDiffs<T>{segments_.as<Segment<T>>(), squares_.as<double>()});
  });
  ForEachRow(device_, 1, squares,
             SettleStep{state_.as<StepState>(), squares_.as<double>(), squares,
                        settings_.clip_gradients(), settings_.iter_size(), scales_loss,
                        recent_losses_.as<double>(), settings_.average_loss()});
  apply_rule_();
}

// Frozen blobs count as written too. That way every step refreshes every cached copy, and so does
// a recording of it, which could not otherwise see the caller's edits.
void Updater::Finish() {
  for (const Weight& weight : weights_) weight.blob->data().WriteDevice();
}

StepState Updater::ReadState() const {
  StepState state;
  device_.Download(&state, state_.data(), sizeof state);
  return state;
}

std::vector<double> Updater::ReadRecentLosses() const {
  std::vector<double> losses(settings_.average_loss());
  device_.Download(losses.data(), recent_losses_.data(), recent_losses_.bytes());
  return losses;
}

}  // namespace crema
