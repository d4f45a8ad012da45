#include "backend/cpu/convolution/implicit_gemm.h"

#include <algorithm>
#include <vector>

#include "backend/cpu/convolution/padded_images.h"
#include "backend/cpu/matrix/contraction.h"
#include "backend/cpu/matrix/product_kernels.h"
#include "backend/cpu/matrix/transpose.h"

namespace crema::cpu {
namespace {

// Computes, for each phase of the stride and each group:
//   target (pixels × channels) = im2col(source) (pixels × taps·channels) · weights.
class GemmProduct final : public DataProduct {
 public:
  GemmProduct(CpuDevice& device, const ConvolutionSpec& spec, Direction direction)
      : device_(device),
        images_(spec.window, direction, SourceMaps(spec, direction),
                /*always_copies=*/spec.has_prologue && spec.window.taps() > 1) {
    int64_t packed_size = 0;
    for (const Sweep3& sweeps : Phases(spec.window, direction)) {
      phases_.push_back(MakePhase(spec, direction, sweeps, packed_size));
      packed_size += phases_.back().product.packed_size();
      workspace_size_ = std::max(workspace_size_, phases_.back().product.workspace_size());
    }
    const int width = PanelWidth(TargetChannels(spec, direction) / spec.groups);
    weights_ = {spec, FormName("gemm", direction, width), packed_size};
  }

  // The prologue runs as the images are padded or, if they need no copy, on each strip of pixels.
  bool applies_prologue() const override { return true; }

  void Run(const float* source, Stages prologue, const Filter& filter, const Epilogue& epilogue,
           float* target) override {
    const auto [copy, arranged, workspace] =
        ScratchArrays(device_, images_.copy_size(), weights_.scratch_size(), workspace_size_);
    const float* weights = weights_.Get(device_, filter, arranged, [&](float* packed) {
      for (const Phase& phase : phases_) {
        if (!phase.has_taps) continue;
        phase.product.Pack(static_cast<const float*>(filter.weights) + phase.first_tap,
                           packed + phase.packed);
      }
    });
    const float* padded = images_.Pad(device_.pool(), source, copy, prologue);
    for (const Phase& phase : phases_) {
      if (!phase.has_taps && epilogue.addend == target) continue;
      phase.product.Run(padded + phase.source, weights + phase.packed,
                        epilogue.From(phase.target, 0), target + phase.target, workspace,
                        padded == source ? prologue : Stages());
    }
  }

 private:
  struct Phase {
    Contraction product;
    bool has_taps;
    int64_t source, target, first_tap, packed;  // The offsets at which its operands start.
  };

  Phase MakePhase(const ConvolutionSpec& spec, Direction direction, const Sweep3& sweeps,
                  int64_t packed) const {
    const Window& window = spec.window;
    const auto& [z, y, x] = sweeps;
    const TargetPixels targets(window, direction, sweeps, spec.batch,
                               TargetMaps(spec, direction).stride());

    StridedIndex::Axis from{spec.in_channels / spec.groups, window.taps()};
    StridedIndex::Axis to{spec.out_channels / spec.groups, spec.fan_in()};
    const int64_t group_stride = to.size * to.stride;
    if (direction == Direction::kBackward) std::swap(from, to);
    const int64_t line = window.width.kernel, plane = line * window.height.kernel;
    const MatrixLayout weights{
        {{z.taps, z.tap_step * plane}, {y.taps, y.tap_step * line}, {x.taps, x.tap_step}, from},
        {to},
        group_stride};

    const Contraction::Layouts layouts{images_.Unfolded(sweeps, spec.groups), weights,
                                       targets.offsets, to.size, spec.groups};
    return {Contraction(device_, layouts, /*prepacked=*/true),
            weights.rows.size() > 0,
            images_.Origin(sweeps),
            targets.first,
            z.tap * plane + y.tap * line + x.tap,
            packed};
  }

  CpuDevice& device_;
  PaddedImages images_;
  std::vector<Phase> phases_;
  ArrangedWeights weights_;
  int64_t workspace_size_ = 0;
};

// For each group: dwᵀ (taps·channels × filters) = im2col(x)ᵀ · dy. In this order x is read in place
// and only dy is packed. A 1×1 filter needs no im2col, so dyᵀ·x is added straight to dw.
class GemmFilterProduct final : public FilterProduct {
 public:
  GemmFilterProduct(CpuDevice& device, const ConvolutionSpec& spec)
      : device_(device),
        spec_(spec),
        pointwise_(spec.window.taps() == 1 && spec.fan_in() >= kFloatsPerLine),
        images_(spec.window, Direction::kForward, spec.input()),
        sweeps_(Phases(spec.window, Direction::kForward).front()),
        product_(device, MakeLayouts(), /*prepacked=*/false) {}

  void Run(const float* x, const float* dy, float* dw) override {
    const auto [copy, transposed, workspace] = ScratchArrays(
        device_, images_.copy_size(), pointwise_ ? 0 : spec_.out_channels * spec_.fan_in(),
        product_.workspace_size());
    const float* padded = images_.Pad(device_.pool(), x, copy) + images_.Origin(sweeps_);
    if (pointwise_) return product_.Run(dy, padded, {.addend = dw}, dw, workspace);
    product_.Run(padded, dy, {}, transposed, workspace);
    const int64_t fan_in = spec_.fan_in(), filters = spec_.out_channels / spec_.groups;
    TransposeMatrices(device_.pool(), spec_.groups,
                      {fan_in, filters, transposed, filters, {dw, true}, fan_in});
  }

 private:
  Contraction::Layouts MakeLayouts() const {
    const int64_t filters = spec_.out_channels / spec_.groups, taps = spec_.window.taps();
    const int64_t fan_in = spec_.fan_in();
    const MatrixLayout x = images_.Unfolded(sweeps_, spec_.groups);
    const MatrixLayout dy{StridedIndex::Line(x.rows.size(), spec_.output().stride()),
                          StridedIndex::Line(filters, 1), filters};
    if (pointwise_) {
      return {dy.Transposed(), x, StridedIndex::Line(filters, fan_in), filters * fan_in,
              spec_.groups};
    }
    const StridedIndex caffe_order{{taps, filters}, {fan_in / taps, taps * filters}};
    return {x.Transposed(), dy, caffe_order, filters * fan_in, spec_.groups};
  }

  CpuDevice& device_;
  ConvolutionSpec spec_;
  bool pointwise_;
  PaddedImages images_;
  Sweep3 sweeps_;
  Contraction product_;
};

}  // namespace

std::unique_ptr<DataProduct> MakeGemmProduct(CpuDevice& device, const ConvolutionSpec& spec,
                                             Direction direction) {
  return std::make_unique<GemmProduct>(device, spec, direction);
}

std::unique_ptr<FilterProduct> MakeGemmFilterProduct(CpuDevice& device,
                                                     const ConvolutionSpec& spec) {
  return std::make_unique<GemmFilterProduct>(device, spec);
}

}  // namespace crema::cpu
