#include "layers/vision/pooler.h"

#include "backend/launch.h"
#include "layers/vision/pooler_kernel.h"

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
  if (BackendMethod(kind)) return {Layouts::kChannelsLast, Types::kAny, Reads::kNone, Reads::kNone};
  return {Layouts::kAny};
}

Pooler::Pooler(Device& device, PoolingSpec spec, Kind kind, float p)
    : spec_(spec), kind_(kind), p_(p) {
  if (const std::optional<PoolMethod> method = BackendMethod(kind)) {
    spec.method = *method;
    op_ = PreparePooling(device, spec);
  } else if (kind == Kind::kRandomPick || kind == Kind::kExpectedPick) {
    notes_.Resize(device, {nullptr, {spec.output().count()}, spec.format.dtype});
  }
  constexpr int64_t kExactInFloat = 1 << 24;
  const bool notes_positions = kind == Kind::kRandomPick || kind == Kind::kMaxWithMask;
  Require(!notes_positions || spec.format.dtype == DType::kFloat64 ||
              spec.window.inputs() <= kExactInFloat,
          "float32 cannot hold positions in an image of more than ", kExactInFloat, " pixels");
}

void Pooler::Forward(const Frame& frame, const void* x, void* y, void* mask) {
  if (op_) return op_->Forward(x, y);
  VisitReal(spec_.format.dtype, [&]<class T>() {
    const auto run = [&](const auto& kernel) {
      ForEach(frame.device, spec_.output().count(), kernel, spec_.window.taps());
    };
    const Windows<T> windows = WindowsOf<T>(spec_, x);
    T *out = static_cast<T*>(y), *notes = static_cast<T*>(mask ? mask : notes_.data);
    if (kind_ == Kind::kNorm) return run(WindowNorm<T>{windows, p_, out});
    if (kind_ == Kind::kExpectedPick) return run(ExpectedPick<T>{windows, out, notes});
    run(PickFromWindows<T>{windows, kind_ == Kind::kRandomPick, frame.run, out, notes});
  });
}

void Pooler::Backward(const Frame& frame, const void* x, const void* y, const void* dy,
                      Destination dx, const void* mask) {
  if (op_) return op_->Backward(dy, dx);
  VisitReal(spec_.format.dtype, [&]<class T>() {
    const auto run = [&](const auto& kernel) {
      ForEach(frame.device, spec_.input().count(), kernel, spec_.window.taps());
    };
    const Windows<T> windows = WindowsOf<T>(spec_, x);
    const T *out = static_cast<const T*>(y), *dout = static_cast<const T*>(dy);
    const T* notes = static_cast<const T*>(mask ? mask : notes_.data);
    if (kind_ == Kind::kNorm) return run(WindowNormGradient<T>{windows, p_, out, dout, dx.as<T>()});
    if (kind_ == Kind::kExpectedPick)
      return run(ExpectedPickGradient<T>{windows, out, notes, dout, dx.as<T>()});
    run(PickGradient<T>{windows, notes, dout, dx.as<T>()});
  });
}

}  // namespace crema
