#include "graph/int8/int8_step.h"

#include "graph/fusion/stage_list.h"

namespace crema {
namespace {

// Describes the role as a convolution. An inner product is a 1×1 one, with an image for each row.
Int8ConvolutionSpec ProductOf(const Role& role, const Tensor& x, int64_t y_stride) {
  Int8ConvolutionSpec spec;
  if (const auto* convolve = std::get_if<role::Convolve>(&role)) {
    spec = {convolve->geometry(x), convolve->is_transposed};
  } else {
    const Dense dense = std::get<role::Multiply>(role).geometry(x);
    spec = {
        .geometry = {dense.rows, static_cast<int>(dense.inputs), static_cast<int>(dense.outputs)},
        .has_outputs_last = dense.transposed};
  }
  spec.geometry.format = {DType::kFloat32, Layout::kChannelsLast};
  spec.geometry.x_stride = spec.is_transposed ? y_stride : x.pixel_stride;
  spec.geometry.y_stride = spec.is_transposed ? x.pixel_stride : y_stride;
  return spec;
}

bool HasBias(const Chain& chain) {
  if (!chain.head) return false;
  const auto* convolve = chain.head->as<role::Convolve>();
  const auto* multiply = chain.head->as<role::Multiply>();
  return (convolve && convolve->bias) || (multiply && multiply->bias);
}

class Int8StepOperation final : public Operation {
 public:
  Int8StepOperation(const Int8Step& step, const Frame& f)
      : stages_(StageList::EpilogueOf(step.chain, HasBias(step.chain))) {
    const Tensor &x = f.bottoms[0], &y = f.tops[0];
    if (!step.chain.head) {
      op_ = PrepareInt8Stages(f.device, x.maps(), y.pixel_stride, step.codings);
    } else if (const auto* pool = step.chain.head->as<role::Pool>()) {
      PoolingSpec spec = pool->geometry(x);
      spec.x_stride = x.pixel_stride;
      spec.y_stride = y.pixel_stride;
      op_ = PrepareInt8Pooling(f.device, spec, step.codings);
    } else {
      Int8ConvolutionSpec spec = ProductOf(step.chain.head->role, x, y.pixel_stride);
      spec.codings = step.codings;
      spec.input = step.input;
      spec.input_means = step.settings->input_means;
      spec.is_portable = step.settings->is_portable;
      spec.rounded = step.settings->rounded.get();
      multiply_adds_ = spec.geometry.output().count() * spec.geometry.fan_in();
      op_ = PrepareInt8Convolution(f.device, spec);
    }
  }

  void Forward(const Frame& f) override {
    const Filter filter{f.weights.empty() ? nullptr : f.weights[0].data, f.weights_version,
                        *f.cache};
    op_->Run(f.bottoms[0].data, filter, stages_.Bind(f, f.tops[0].maps().channels), f.tops[0].data);
  }

  std::string method() const override { return op_->name(); }
  int64_t multiply_adds() const override { return multiply_adds_; }

 private:
  StageList stages_;
  std::unique_ptr<Int8Operation> op_;
  int64_t multiply_adds_ = 0;
};

}  // namespace

std::optional<Int8ConvolutionSpec> Int8ProductOf(const Graph& graph, const Node& node) {
  const Role& role = node.traits.role;
  const bool is_convolution =
      IsAnyOf<role::Convolve>(role) && node.traits.layouts == Layouts::kChannelsLast;
  if (node.bottoms.size() != 1 || (!is_convolution && !IsAnyOf<role::Multiply>(role))) return {};
  Int8ConvolutionSpec spec = ProductOf(role, {.shape = graph.values[node.bottoms[0].id].shape}, 0);
  spec.geometry.keep_ties = node.keep_ties;
  if (JudgeInt8(spec) == Int8Benefit::kImpossible) return {};
  return spec;
}

std::unique_ptr<Operation> Int8Step::Prepare(const Frame& frame) const {
  return std::make_unique<Int8StepOperation>(*this, frame);
}

}  // namespace crema
