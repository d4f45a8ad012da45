#include "backend/cpu/convolution/merged_groups.h"

#include <algorithm>

#include "backend/cpu/convolution/depthwise.h"
#include "backend/cpu/matrix/product_kernels.h"

namespace crema::cpu {
namespace {

class MergedGroups final : public ConvolutionOp {
 public:
  MergedGroups(Device& device, const ConvolutionSpec& spec, std::unique_ptr<ConvolutionOp> merged)
      : device_(device),
        spec_(spec),
        factor_(spec.groups / WithMergedGroups(spec).groups),
        merged_(std::move(merged)) {}

  std::string name() const override { return "merged " + merged_->name(); }

  bool applies_prologue() const override { return merged_->applies_prologue(); }

  void Forward(const void* x, const Filter& filter, Stages prologue, Stages epilogue,
               void* y) override {
    merged_->Forward(x, Widened(filter), prologue, epilogue, y);
  }

  void BackwardData(const void* dy, const Filter& filter, Stages epilogue,
                    Destination dx) override {
    merged_->BackwardData(dy, Widened(filter), epilogue, dx);
  }

  void BackwardFilter(const void* x, const void* dy, void* dw) override {
    device_.Zero(gradient_.Reserve(device_, wide_bytes()), wide_bytes());
    merged_->BackwardFilter(x, dy, gradient_.data());
    for (int64_t filter = 0; filter < spec_.out_channels; ++filter) {
      const float* from = gradient_.as<float>() + WideOffset(filter);
      float* to = static_cast<float*>(dw) + filter * spec_.fan_in();
      std::transform(from, from + spec_.fan_in(), to, to, std::plus{});
    }
  }

  void BackwardBias(const void* dy, void* db) override { merged_->BackwardBias(dy, db); }

 private:
  size_t wide_bytes() const {
    return spec_.out_channels * spec_.fan_in() * factor_ * sizeof(float);
  }

  // Returns the offset of a filter's own weights among the merged groups' zero-padded weights.
  int64_t WideOffset(int64_t filter) const {
    const int64_t group = filter / (spec_.out_channels / spec_.groups);
    return (filter * factor_ + group % factor_) * spec_.fan_in();
  }

  Filter Widened(Filter narrow) const {
    const auto* weights = static_cast<const float*>(narrow.weights);
    narrow.weights =
        narrow.cache.Get(device_, "merged", wide_bytes(), narrow.version, [&](void* wide) {
          device_.Zero(wide, wide_bytes());
          for (int64_t filter = 0; filter < spec_.out_channels; ++filter) {
            std::copy_n(weights + filter * spec_.fan_in(), spec_.fan_in(),
                        static_cast<float*>(wide) + WideOffset(filter));
          }
        });
    return narrow;
  }

  Device& device_;
  ConvolutionSpec spec_;
  int64_t factor_;
  std::unique_ptr<ConvolutionOp> merged_;
  Buffer gradient_;
};

}  // namespace

ConvolutionSpec WithMergedGroups(const ConvolutionSpec& spec) {
  if (IsDepthwise(spec)) return spec;
  const int width = std::max(spec.in_channels, spec.out_channels) / spec.groups;
  int factor = std::max(1, VectorLanes() / width);
  while (spec.groups % factor != 0) --factor;
  ConvolutionSpec merged = spec;
  merged.groups /= factor;
  return merged;
}

std::unique_ptr<ConvolutionOp> MergeGroups(Device& device, const ConvolutionSpec& spec,
                                           std::unique_ptr<ConvolutionOp> merged) {
  return std::make_unique<MergedGroups>(device, spec, std::move(merged));
}

}  // namespace crema::cpu
