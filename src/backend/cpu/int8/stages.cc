#include "backend/cpu/cpu_device.h"
#include "backend/cpu/int8/requantizer.h"

namespace crema {
namespace cpu {
namespace {

class Int8Stages final : public Int8Operation {
 public:
  Int8Stages(CpuDevice& device, const FeatureMaps& x, int64_t y_stride, const Int8Codings& codings)
      : device_(device),
        maps_(x),
        coding_(codings.x),
        requantizer_(x.WithStride(y_stride), codings) {}

  std::string name() const override { return "int8 pointwise"; }

  void Run(const void* x, const Filter& filter, Stages stages, void* y) override {
    const Quantization input = coding_.value_or(Quantization());
    requantizer_.Bind(stages, filter.version, y, [&](int64_t) {
      return Requantizer::Meaning{input.scale, input.low()};
    });
    ParallelFor(device_.pool(), maps_.pixels(), maps_.channels, [&](Range pixels, int) {
      requantizer_.Apply(RowsFrom({x, ElementOf(coding_), maps_.stride()}, pixels.begin, 0),
                         {pixels.begin, pixels.size()}, {0, maps_.channels});
    });
    requantizer_.RequireFinite();
  }

 private:
  CpuDevice& device_;
  FeatureMaps maps_;
  Coding coding_;
  Requantizer requantizer_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Int8Operation> PrepareInt8Stages(Device& device, const FeatureMaps& x,
                                                 int64_t y_stride, const Int8Codings& codings) {
  return std::make_unique<cpu::Int8Stages>(dynamic_cast<cpu::CpuDevice&>(device), x, y_stride,
                                           codings);
}

}  // namespace crema
