#include "backend/pointwise.h"

#include "backend/launch.h"
#include "backend/reference/pointwise_kernel.h"

namespace crema {
namespace {

// Calls body(x, y) with each pixel's byte offsets in the two operands. Only the CPU has strided
// values, so this need not be a portable kernel.
template <class Body>
void ForEachPixel(Device& device, const PointwiseOperands& o, const Body& body) {
  const auto size = static_cast<int64_t>(SizeOf(o.dtype));
  const int64_t x_step = o.maps.stride() * size, y_step = o.Result().maps.stride() * size;
  ForEach(
      device, o.maps.pixels(), [=](int64_t pixel) { body(pixel * x_step, pixel * y_step); },
      o.maps.channels);
}

template <class T>
void LaunchStage(Device& device, const PointwiseStage& stage, const PointwiseOperands& o) {
  using R = Real<T>;
  const FeatureMaps& maps = o.maps;
  const Runs runs{maps.layout == Layout::kChannelsLast ? maps.channels : maps.positions};
  ForEachRow(
      device, maps.count() / runs.row_length * runs.per_row(), runs.length(),
      StageKernel<T>{maps, maps.WithStride(o.y_stride), maps.WithStride(stage.addend_stride), runs,
                     static_cast<const R*>(stage.scale), static_cast<const R*>(stage.bias),
                     static_cast<const R*>(stage.slopes), stage.rectifier(),
                     static_cast<const T*>(o.x), static_cast<const T*>(stage.gate),
                     static_cast<const T*>(stage.addend), static_cast<T*>(o.y)});
}

}  // namespace

void ApplyStages(Device& device, Stages stages, const PointwiseOperands& operands) {
  PointwiseOperands o = operands;
  if (stages.empty() || o.maps.count() == 0) return;
  // With one position the two layouts coincide, and channels-last gives the kernel longer rows.
  if (o.maps.positions == 1) o.maps.layout = Layout::kChannelsLast;
  if (device.tuned() && device.TunedStages(stages, o)) return;
  for (const PointwiseStage& stage : stages) {
    if (stage.activation && stage.only_activates()) {
      Activate(device, *stage.activation, o);
    } else if (!stage.only_activates() || o.x != o.y) {
      VisitType(o.dtype, [&]<class T>() { LaunchStage<T>(device, stage, o); });
      if (stage.function()) Activate(device, *stage.function(), o.Result());
    }
    o = o.Result();
  }
}

void Activate(Device& device, const Activation& activation, const PointwiseOperands& o) {
  if (o.maps.pixel_stride == 0 && o.y_stride == 0)
    return activation.Forward(&device, o.dtype, o.maps.count(), o.x, o.y);
  ForEachPixel(device, o, [&](int64_t x, int64_t y) {
    activation.Forward(nullptr, o.dtype, o.maps.channels, static_cast<const std::byte*>(o.x) + x,
                       static_cast<std::byte*>(o.y) + y);
  });
}

void TakeSlope(Device& device, const Activation& activation, const Tensor& y, void* dy) {
  if (y.pixel_stride == 0)
    return activation.Backward(&device, y.dtype, y.count(), dy, y.data, {dy});
  ForEachPixel(device, PointwiseOperands::InPlace(y.dtype, y.maps(), dy), [&](int64_t at, int64_t) {
    std::byte* gradient = static_cast<std::byte*>(dy) + at;
    activation.Backward(nullptr, y.dtype, y.shape[1], gradient, y.as<std::byte>() + at, {gradient});
  });
}

}  // namespace crema
