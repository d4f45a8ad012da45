#pragma once

#include <vector>

#include "graph/layer_registry.h"
#include "ops/dense.h"

namespace crema {
namespace proto {
class LSTMParameter;
}

// The base of RNN and LSTM. At each step t, for each stream,
//   gates = W_x·x[t] + bias + W_static·static + W_h·(cont[t]·h[t - 1])
// and the cell computes h[t] from those gates.
//
// The bottoms are x (steps, streams, ...), cont (steps, streams) and perhaps static (streams, ...).
// The state is carried from each batch to the next or, with expose_hidden, passes through extra
// bottoms and tops. As in Caffe, no gradient flows through it in either case.
class RecurrentLayer : public SimpleLayer {
 public:
  Signature Infer(std::span<const Shape> bottoms) const override;
  std::vector<Workspace> Workspaces(const Frame& f) const override;
  void Forward(const Frame& f) const override;
  void Backward(const Frame& f) const override;

 protected:
  // A cell has this many gates and arrays of state for each unit. The first of those arrays is h.
  RecurrentLayer(const LayerConfig& config, int gates, int states);
  // For the forks' "Lstm" type. Its bias is the last weight, and without cont each batch starts
  // from a state of zero.
  RecurrentLayer(const LayerConfig& config, const proto::LSTMParameter& settings);

  // Returns cont for step t.
  Tensor Cont(const Frame& f, int64_t t) const {
    return Steps(has_cont_ ? f.bottoms[1] : f.workspaces[kOwnCont], t);
  }

  // Returns entries [first, first + count) of a tensor's first axis.
  static Tensor Steps(const Tensor& sequence, int64_t first, int64_t count = 1);

  int64_t size() const { return size_; }
  const Filler& weight_filler() const { return weight_filler_; }
  const Filler& bias_filler() const { return bias_filler_; }
  // Returns one state array over all steps. Entry 0 is the initial state, and entry t + 1 is the
  // state after step t.
  static const Tensor& History(const Frame& f, size_t state) {
    return f.workspaces[kFirstHistory + state];
  }
  // Returns h after each step.
  static Tensor Hidden(const Frame& f) { return Steps(History(f, 0), 1, f.tops[0].shape[0]); }

 private:
  // The workspaces. A cell may add its own after the histories.
  enum Array {
    kGates,
    kContinued,    // cont·h
    kStaticGates,  // Backward reuses this for their gradient.
    kOwnCont,
    kGatesDiff,
    kHiddenDiff,
    kFirstHistory
  };

  // Step computes the state after step `t` from its gates. StepBack computes the gates' gradient
  // from that of h.
  virtual void Step(const Frame& f, int64_t t, const Tensor& gates) const = 0;
  virtual void StepBack(const Frame& f, int64_t t, const Tensor& gates, const Tensor& dh,
                        const Tensor& dgates) const = 0;
  // Output computes the first top from Hidden. OutputBack computes Hidden's gradient.
  virtual void Output(const Frame& f) const = 0;
  virtual void OutputBack(const Frame& f, const Tensor& dhidden) const = 0;

  size_t first_state_bottom() const { return 1 + has_cont_ + has_static_; }
  size_t bias_weights() const { return has_bias_last_ ? 2 : 1; }
  size_t hidden_weights() const { return has_bias_last_ ? 1 : has_static_ ? 3 : 2; }
  Dense DenseOf(const Tensor& in, int64_t rows) const;
  void Continue(const Frame& f, int64_t t, Destination out, const Tensor& state) const;
  void BackwardToInputs(const Frame& f) const;

  int64_t size_, gate_count_;
  size_t states_;
  bool exposes_state_ = false, has_static_ = false, has_cont_ = true, has_bias_last_ = false;
  float gradient_limit_ = 0;  // Clips the gates' gradient. 0 means no clipping.
  Filler weight_filler_, bias_filler_;
};

}  // namespace crema
