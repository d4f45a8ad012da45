#include "layers/pooling/pooler.h"

#include "backend/launch.h"
#include "layers/pooling/pooler_kernel.h"

namespace crema {
namespace {

std::optional<PoolMethod> BackendMethod(Pooler::Kind kind) {
  if (kind == Pooler::Kind::kMax) return PoolMethod::kMax;
  if (kind == Pooler::Kind::kAverage) return PoolMethod::kAverage;
  if (kind == Pooler::Kind::kAverageInside) return PoolMethod::kAverageInside;
  return {};
}

template <class T>
Windows<T> WindowsOf(const PoolingSpec& spec, const void* x) {
  return {spec.window, spec.input(), spec.output(), static_cast<const T*>(x)};
}

}  // namespace

Traits Pooler::TraitsOf(Kind kind) {
  if (!BackendMethod(kind)) return {Layouts::kAny};
  return {.layouts = Layouts::kChannelsLast,
          .types = Types::kAny,
          .backward_bottoms = Reads::kNone,
          .backward_tops = Reads::kNone,
          .takes_strides = true};
}

Pooler::Pooler(Device& device, PoolingSpec spec, Kind kind, float p)
    : spec_(spec), kind_(kind), p_(p) {
  if (const std::optional<PoolMethod> method = BackendMethod(kind)) {
    spec.method = *method;
    op_ = PreparePooling(device, spec);
  }
  constexpr int64_t kExactInFloat = 1 << 24;
  const bool notes_positions = kind == Kind::kRandomPick || kind == Kind::kMaxWithMask;
  Require(!notes_positions || spec.format.dtype == DType::kFloat64 ||
              spec.window.inputs() <= kExactInFloat,
          "float32 cannot hold positions in an image of more than ", kExactInFloat, " pixels");
}

void Pooler::Forward(const Frame& frame, const void* x, void* y, void* notes) {
  if (op_) return op_->Forward(x, y);
  VisitReal(spec_.format.dtype, [&]<class T>() {
    const auto run = [&](const auto& kernel) {
      ForEach(frame.device, spec_.output().count(), kernel, spec_.window.taps());
    };
    const Windows<T> windows = WindowsOf<T>(spec_, x);
    T *out = static_cast<T*>(y), *noted = static_cast<T*>(notes);
    if (kind_ == Kind::kNorm) return run(WindowNorm<T>{windows, p_, out});
    if (kind_ == Kind::kExpectedPick) return run(ExpectedPick<T>{windows, out, noted});
    run(PickFromWindows<T>{windows, kind_ == Kind::kRandomPick, frame.run, out, noted});
  });
}

void Pooler::Backward(const Frame& frame, const void* x, const void* y, const void* dy,
                      Destination dx, const void* notes) {
  if (op_) return op_->Backward(dy, dx);
  VisitReal(spec_.format.dtype, [&]<class T>() {
    const auto run = [&](const auto& kernel) {
      ForEach(frame.device, spec_.input().count(), kernel, spec_.window.taps());
    };
    const Windows<T> windows = WindowsOf<T>(spec_, x);
    const T *out = static_cast<const T*>(y), *dout = static_cast<const T*>(dy);
    const T* noted = static_cast<const T*>(notes);
    if (kind_ == Kind::kNorm) return run(WindowNormGradient<T>{windows, p_, out, dout, dx.as<T>()});
    if (kind_ == Kind::kExpectedPick)
      return run(ExpectedPickGradient<T>{windows, out, noted, dout, dx.as<T>()});
    run(PickGradient<T>{windows, noted, dout, dx.as<T>()});
  });
}

}  // namespace crema
