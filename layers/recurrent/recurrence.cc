#include "layers/recurrent/recurrence.h"

#include "layers/activation/clip_kernel.h"
#include "ops/channels.h"
#include "ops/copy.h"
#include "proto/linear.pb.h"

namespace crema {

RecurrentLayer::RecurrentLayer(const LayerConfig& config, int gates, int states) : states_(states) {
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
      states_(2),
      has_cont_(config.bottoms() == 2),
      has_bias_last_(true),
      gradient_limit_(
          FieldInRange("clipping_threshold", settings.clipping_threshold(), 0, INFINITY)),
      weight_filler_(settings.weight_filler(), "weight_filler"),
      bias_filler_(settings.bias_filler(), "bias_filler") {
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
  // Snapshots hold the carried state even with expose_hidden, which leaves it unused.
  signature.carried.assign(states_, state);
  return signature;
}

std::vector<Workspace> RecurrentLayer::Workspaces(const Frame& f) const {
  const Shape &y = f.tops[0].shape, gates = y.With(2, gate_count_);
  const DType dtype = f.tops[0].dtype;
  std::vector<Workspace> workspaces(kFirstHistory + states_, {y.With(0, y[0] + 1), dtype});
  workspaces[kGates] = {gates, dtype};
  workspaces[kContinued] = {y, dtype};
  workspaces[kStaticGates] = {gates.With(0, has_static_), dtype};
  workspaces[kOwnCont] = {y.Slice(0, 2), dtype};
  workspaces[kGatesDiff] = {gates, dtype, Workspace::kBackward};
  workspaces[kHiddenDiff] = {y, dtype, Workspace::kBackward};
  return workspaces;
}

Dense RecurrentLayer::DenseOf(const Tensor& in, int64_t rows) const {
  return {rows, in.count() / rows, gate_count_, in.dtype};
}

// out = cont[t]·state
void RecurrentLayer::Continue(const Frame& f, int64_t t, Destination out,
                              const Tensor& state) const {
  Scale(f.device, ChannelsSpanning(state, 0, 2), out, Cont(f, t).data, state);
}

void RecurrentLayer::Forward(const Frame& f) const {
  const Tensor &x = f.bottoms[0], &gates = f.workspaces[kGates];
  const int64_t steps = x.shape[0], streams = x.shape[1];
  if (!has_cont_) {
    Filler(1).Fill(f.device, f.workspaces[kOwnCont], {});
    f.device.Zero(Cont(f, 0).data, Cont(f, 0).bytes());
  }
  DenseOf(x, steps * streams)
      .Forward(f.device, x.data, f.weights[0].data, gates, f.CachedIfFixed(0, "input"));
  AddBias(f.device, ChannelsSpanning(gates, 2, 3), gates, f.weights[bias_weights()].data, gates);
  if (has_static_) {
    const Tensor &fixed = f.bottoms[2], &static_gates = f.workspaces[kStaticGates];
    DenseOf(fixed, streams).Forward(f.device, fixed.data, f.weights[2].data, static_gates);
    AddBias(f.device, ChannelsSpanning(gates, 1, 3), gates, static_gates.data, gates);
  }
  for (size_t i = 0; i < states_; ++i) {
    Copy(f.device, exposes_state_ ? f.bottoms[first_state_bottom() + i] : f.carried[i],
         Steps(History(f, i), 0));
  }
  for (int64_t t = 0; t < steps; ++t) {
    const Tensor continued = Steps(f.workspaces[kContinued], t), now = Steps(gates, t);
    Continue(f, t, continued, Steps(History(f, 0), t));
    DenseOf(continued, streams)
        .Forward(f.device, continued.data, f.weights[hidden_weights()].data, {now.data, true},
                 f.Cached("hidden forward"));
    Step(f, t, now);
  }
  for (size_t i = 0; i < states_; ++i)
    Copy(f.device, Steps(History(f, i), steps), exposes_state_ ? f.tops[1 + i] : f.carried[i]);
  Output(f);
}

void RecurrentLayer::Backward(const Frame& f) const {
  const Tensor &continued = f.workspaces[kContinued], &gates_diff = f.workspaces[kGatesDiff],
               &hidden_diff = f.workspaces[kHiddenDiff];
  const int64_t steps = continued.shape[0], streams = continued.shape[1];
  OutputBack(f, hidden_diff);
  for (int64_t t = steps - 1; t >= 0; --t) {
    const Tensor dh = Steps(hidden_diff, t), dgates = Steps(gates_diff, t);
    StepBack(f, t, Steps(f.workspaces[kGates], t), dh, dgates);
    if (gradient_limit_ > 0) Map(f.device, Clip{-gradient_limit_, gradient_limit_}, dgates, dgates);
    if (t == 0) break;
    // This step's dh has been consumed, so its memory is reused for the gradient of cont·h.
    DenseOf(dh, streams)
        .BackwardData(f.device, dgates.data, f.weights[hidden_weights()].data, dh,
                      f.Cached("hidden backward"));
    Continue(f, t, {Steps(hidden_diff, t - 1).data, true}, dh);
  }
  DenseOf(continued, steps * streams)
      .BackwardWeights(f.device, continued.data, gates_diff.data, f.weight_diff(hidden_weights()));
  BackwardToInputs(f);
}

void RecurrentLayer::BackwardToInputs(const Frame& f) const {
  const Tensor &gates_diff = f.workspaces[kGatesDiff], &static_diff = f.workspaces[kStaticGates];
  const int64_t steps = gates_diff.shape[0], streams = gates_diff.shape[1];
  const auto through = [&](size_t index, int64_t rows, const Tensor& dgates) {
    const Dense dense = DenseOf(f.bottoms[index], rows);
    dense.BackwardWeights(f.device, f.bottoms[index].data, dgates.data, f.weight_diff(index));
    dense.BackwardData(f.device, dgates.data, f.weights[index].data, f.bottom_diffs[index]);
  };
  through(0, steps * streams, gates_diff);
  SumBiasGradient(f.device, ChannelsSpanning(gates_diff, 2, 3), f.weight_diff(bias_weights()),
                  gates_diff);
  for (size_t i = 1; i < f.bottoms.size(); ++i) {
    if (has_static_ && i == 2) {
      SumBiasGradient(f.device, ChannelsSpanning(gates_diff, 1, 3), static_diff, gates_diff);
      through(2, streams, static_diff);
    } else {
      Cleared(f.device, f.bottom_diffs[i], f.bottoms[i].bytes());
    }
  }
}

}  // namespace crema
