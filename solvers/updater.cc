#include "solvers/updater.h"

#include <algorithm>

#include "backend/launch.h"
#include "proto/solver.pb.h"

namespace crema {
namespace {

constexpr float kFirstLossScale = 4096;
constexpr int kMaxAverageLoss = 1 << 24;

// A weight is active if it learns or has a gradient. Under force_backward even a frozen weight has
// one. As in Caffe, that gradient is cleared at each step, and counts towards the clipped norm.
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
      rule_(UpdateRule::From(settings)),
      state_(device_, sizeof(StepState)) {
  RequireField(settings.average_loss() > 0 && settings.average_loss() <= kMaxAverageLoss,
               "average_loss", "must be from 1 to ", kMaxAverageLoss);
  VisitReal(context_.dtype, [&]<class T>() { BuildSegments<T>(); });

  const StepState state{.loss_scale = context_.dtype == DType::kFloat16 ? kFirstLossScale : 1};
  device_.Upload(state_.data(), &state, sizeof state);
  sums_ = Buffer(device_, 2 * segment_count_ * sizeof(double));
  recent_losses_ = Buffer(device_, settings.average_loss() * sizeof(double));
  device_.Zero(recent_losses_.data(), recent_losses_.bytes());
}

template <class T>
void Updater::BuildSegments() {
  for (int slot = 0; slot < rule_.histories; ++slot) {
    for (const Weight& weight : weights_) {
      history_.push_back(
          std::make_shared<Blob>(context_.device, weight.blob->shape(), weight.blob->dtype()));
    }
  }
  std::vector<Segment<T>> segments;
  std::vector<SegmentRange> learning;
  for (size_t id = 0; id < weights_.size(); ++id) {
    if (!is_active_[id]) continue;
    const Weight& weight = weights_[id];
    const int64_t count = weight.blob->count();
    if (weight.lr_mult > 0)
      learning.push_back({std::ssize(segments), DivideUp(count, Segment<T>::kMaxSize)});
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
      for (int slot = 0; slot < rule_.histories; ++slot) {
        segment.history[slot] = part(history_[slot * weights_.size() + id]->data());
      }
      segments.push_back(segment);
    }
  }
  if (settings_.larc()) larc_.emplace(settings_, device_, learning);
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

void Updater::set_rate(double rate) {
  device_.Upload(&state_.as<StepState>()->rate, &rate, sizeof rate);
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
               SumSquaredDiffs<T>{segments_.as<Segment<T>>(), sums_.as<double>()});
  });
  ForEachRow(device_, 1, squares,
             SettleStep{state_.as<StepState>(), sums_.as<double>(), squares,
                        settings_.clip_gradients(), settings_.iter_size(), scales_loss,
                        recent_losses_.as<double>(), settings_.average_loss()});
  const UpdateTarget target{device_,        context_.dtype,         segments_.data(),
                            segment_count_, state_.as<StepState>(), sums_.as<double>()};
  if (larc_) larc_->ChooseRates(target);
  rule_.apply(target);
}

// On a GPU, frozen blobs are marked as written too, so that every step refreshes all cached copies
// of the weights. Otherwise a replayed step would miss the caller's edits to a frozen blob.
void Updater::Finish() {
  for (size_t id = 0; id < weights_.size(); ++id) {
    if (is_active_[id] || !device_.is_host()) weights_[id].blob->data().WriteDevice();
    if (is_active_[id]) weights_[id].blob->diff().WriteDevice();
  }
}

void Updater::NoteLoss(int iteration, double loss) {
  device_.Upload(recent_losses_.as<double>() + iteration % settings_.average_loss(), &loss,
                 sizeof loss);
  if (!std::isfinite(loss))
    device_.Upload(&state_.as<StepState>()->diverged_at, &iteration, sizeof iteration);
}

void Updater::set_chosen_rate(double rate) {
  device_.Upload(&state_.as<StepState>()->chosen_rate, &rate, sizeof rate);
}

void Updater::ForgetDivergence() {
  device_.Upload(&state_.as<StepState>()->diverged_at, &StepState::kNever, sizeof(int));
}

StepState Updater::ReadState() const {
  StepState state;
  device_.Download(&state, state_.data(), sizeof state);
  return state;
}

void Updater::WriteRecentLosses(const std::vector<double>& losses) {
  device_.Upload(recent_losses_.data(), losses.data(), recent_losses_.bytes());
}

std::vector<double> Updater::ReadRecentLosses() const {
  std::vector<double> losses(settings_.average_loss());
  device_.Download(losses.data(), recent_losses_.data(), recent_losses_.bytes());
  return losses;
}

}  // namespace crema
