#include "layers/recurrent/recurrence.h"

#include "layers/activation/clip_kernel.h"
#include "ops/channels.h"
#include "ops/copy.h"
#include "proto/linear.pb.h"

namespace crema {

RecurrentLayer::RecurrentLayer(const LayerConfig& config, int gates, int states)
    : histories_(states), carried_(states) {
  const auto& settings = config.Get<proto::RecurrentParameter>();
  size_ = FieldInRange("num_output", settings.num_output(), 1, INT_MAX);
  gate_count_ = gates * size_;
  exposes_state_ = settings.expose_hidden();
  const int exposed = exposes_state_ ? states : 0;
  config.RequireBottoms(2 + exposed, 3 + exposed);
  config.RequireTops(1 + exposed, 1 + exposed);
  has_static_ = config.bottoms() == 3 + exposed;
  weight_filler_ = Filler(settings.weight_filler(), "weight_filler");
  bias_filler_ = Filler(settings.bias_filler(), "bias_filler");
  if (settings.debug_info()) config.WarnIgnored("debug_info");
}

RecurrentLayer::RecurrentLayer(const LayerConfig& config, const proto::LSTMParameter& settings)
    : size_(FieldInRange("num_output", settings.num_output(), 1, INT_MAX)),
      gate_count_(4 * size_),
      has_cont_(config.bottoms() == 2),
      has_bias_last_(true),
      gradient_limit_(
          FieldInRange("clipping_threshold", settings.clipping_threshold(), 0, INFINITY)),
      weight_filler_(settings.weight_filler(), "weight_filler"),
      bias_filler_(settings.bias_filler(), "bias_filler"),
      histories_(2),
      carried_(2) {
  config.RequireBottoms(1, 2);
  config.RequireTops(1, 1);
  if (settings.batch_size() != 1)
    config.Warn("batch_size", "has no effect: the bottom's second axis is the batch");
}

Tensor RecurrentLayer::Steps(const Tensor& sequence, int64_t first, int64_t count) {
  const int64_t offset =
      first * sequence.shape.count(1) * static_cast<int64_t>(SizeOf(sequence.dtype));
  return {sequence.as<std::byte>() + offset, sequence.shape.With(0, count), sequence.dtype};
}

Signature RecurrentLayer::Infer(std::span<const Shape> bottoms) const {
  const Shape& x = bottoms[0];
  Require(x.num_axes() > 2, "the first bottom needs the shape (steps, streams, ...), not ", x);
  if (has_cont_)
    Require(bottoms[1] == x.Slice(0, 2), "cont needs the shape ", x.Slice(0, 2), ", not ",
            bottoms[1]);
  Signature signature{{{x[0], x[1], size_}},
                      {{{gate_count_, x.count(2)}, weight_filler_}, {{gate_count_}, bias_filler_}}};
  if (has_static_) {
    const Shape& fixed = bottoms[2];
    Require(fixed.num_axes() > 0 && fixed[0] == x[1], "the static input needs ", x[1],
            " streams in its first axis, but has shape ", fixed);
    signature.weights.push_back({{gate_count_, fixed.count(1)}, weight_filler_});
  }
  signature.weights.push_back({{gate_count_, size_}, weight_filler_});
  if (has_bias_last_) std::swap(signature.weights[1], signature.weights[2]);
  signature.multiply_adds = x.count(0, 2) * gate_count_ * (x.count(2) + size_);
  const Shape state{1, x[1], size_};
  for (const Shape& given : bottoms.subspan(first_state_bottom())) {
    Require(given == state, "the state needs the shape ", state, ", not ", given);
    signature.tops.push_back(state);
  }
  return signature;
}

void RecurrentLayer::Prepare(const Frame& f) {
  const Tensor& y = f.tops[0];
  const auto resized = [&](int axis, int64_t size) {
    return Tensor{nullptr, y.shape.With(axis, size), y.dtype};
  };
  for (Spare& history : histories_) history.Resize(f.device, resized(0, y.shape[0] + 1));
  // The state outlives a change in the number of steps, but not of streams.
  for (Spare& carried : carried_) {
    if (carried.shape == y.shape.With(0, 1)) continue;
    carried.Resize(f.device, resized(0, 1));
    f.device.Zero(carried.data, carried.bytes());
  }
  if (!has_cont_) {
    own_cont_.Resize(f.device, {nullptr, y.shape.Slice(0, 2), y.dtype});
    Filler(1).Fill(f.device, own_cont_, {});
    f.device.Zero(own_cont_.data, Cont(f, 0).bytes());
  }
  gates_.Resize(f.device, resized(2, gate_count_));
  continued_.Resize(f.device, y);
  if (has_static_) static_gates_.Resize(f.device, Steps(gates_, 0));
  if (!f.backward) return;
  dgates_.Resize(f.device, gates_);
  dhidden_.Resize(f.device, y);
}

Dense RecurrentLayer::DenseOf(const Tensor& in, int64_t rows) const {
  return {rows, in.count() / rows, gate_count_, in.dtype};
}

// out = cont[t]·state
void RecurrentLayer::Continue(const Frame& f, int64_t t, Destination out,
                              const Tensor& state) const {
  Scale(f.device, ChannelsSpanning(state, 0, 2), out, Cont(f, t).data, state);
}

void RecurrentLayer::Forward(const Frame& f) {
  const Tensor& x = f.bottoms[0];
  const int64_t steps = x.shape[0], streams = x.shape[1];
  DenseOf(x, steps * streams).Forward(f.device, x.data, f.weights[0].data, gates_);
  AddBias(f.device, ChannelsSpanning(gates_, 2, 3), gates_, f.weights[bias_weights()].data, gates_);
  if (has_static_) {
    DenseOf(f.bottoms[2], streams)
        .Forward(f.device, f.bottoms[2].data, f.weights[2].data, static_gates_);
    AddBias(f.device, ChannelsSpanning(gates_, 1, 3), gates_, static_gates_.data, gates_);
  }
  for (size_t i = 0; i < histories_.size(); ++i) {
    Copy(f.device, exposes_state_ ? f.bottoms[first_state_bottom() + i] : carried_[i],
         Steps(histories_[i], 0));
  }
  for (int64_t t = 0; t < steps; ++t) {
    const Tensor continued = Steps(continued_, t), gates = Steps(gates_, t);
    Continue(f, t, continued, Steps(histories_[0], t));
    DenseOf(continued, streams)
        .Forward(f.device, continued.data, f.weights[hidden_weights()].data, {gates.data, true});
    Step(f, t, gates);
  }
  for (size_t i = 0; i < histories_.size(); ++i) {
    Copy(f.device, Steps(histories_[i], steps), exposes_state_ ? f.tops[1 + i] : carried_[i]);
  }
  Output(f);
}

void RecurrentLayer::Backward(const Frame& f) {
  const int64_t steps = gates_.shape[0], streams = gates_.shape[1];
  OutputBack(f, dhidden_);
  for (int64_t t = steps - 1; t >= 0; --t) {
    const Tensor dh = Steps(dhidden_, t), dgates = Steps(dgates_, t);
    StepBack(f, t, Steps(gates_, t), dh, dgates);
    if (gradient_limit_ > 0) Map(f.device, Clip{-gradient_limit_, gradient_limit_}, dgates, dgates);
    if (t == 0) break;
    // This step's dh is used up, so its memory takes the gradient of cont·h.
    DenseOf(dh, streams).BackwardData(f.device, dgates.data, f.weights[hidden_weights()].data, dh);
    Continue(f, t, {Steps(dhidden_, t - 1).data, true}, dh);
  }
  DenseOf(continued_, steps * streams)
      .BackwardWeights(f.device, continued_.data, dgates_.data, f.weight_diff(hidden_weights()));
  BackwardToInputs(f);
}

void RecurrentLayer::BackwardToInputs(const Frame& f) {
  const int64_t steps = gates_.shape[0], streams = gates_.shape[1];
  const auto through = [&](size_t index, int64_t rows, const Tensor& dgates) {
    const Dense dense = DenseOf(f.bottoms[index], rows);
    dense.BackwardWeights(f.device, f.bottoms[index].data, dgates.data, f.weight_diff(index));
    dense.BackwardData(f.device, dgates.data, f.weights[index].data, f.bottom_diffs[index]);
  };
  through(0, steps * streams, dgates_);
  SumBiasGradient(f.device, ChannelsSpanning(dgates_, 2, 3), f.weight_diff(bias_weights()),
                  dgates_);
  for (size_t i = 1; i < f.bottoms.size(); ++i) {
    if (has_static_ && i == 2) {
      SumBiasGradient(f.device, ChannelsSpanning(dgates_, 1, 3), static_gates_, dgates_);
      through(2, streams, static_gates_);
    } else {
      Cleared(f.device, f.bottom_diffs[i], f.bottoms[i].bytes());
    }
  }
}

}  // namespace crema
