#include "backend/pooling.h"

#include "backend/launch.h"
#include "backend/reference/pooling_kernel.h"

namespace crema {
namespace {

template <class T>
class ReferencePooling final : public PoolingOp {
 public:
  ReferencePooling(Device& device, const PoolingSpec& spec) : device_(device), spec_(spec) {
    if (spec.method == PoolMethod::kMax && spec.backward) {
      winners_ = Buffer(device, spec.output().extent() * sizeof(int));
    }
  }

  std::string name() const override { return "reference"; }

  void Forward(const void* x, void* y) override {
    ForEach(device_, spec_.output().count(),
            PoolForward<T>{spec_.window, spec_.input(), spec_.output(), spec_.method,
                           static_cast<const T*>(x), static_cast<T*>(y), winners_.as<int>()},
            spec_.window.taps());
  }

  void Backward(const void* dy, Destination dx) override {
    ForEach(device_, spec_.input().count(),
            PoolBackward<T>{spec_.window, spec_.input(), spec_.output(), spec_.method,
                            winners_.as<int>(), static_cast<const T*>(dy), dx.as<T>()},
            spec_.window.taps());
  }

 private:
  Device& device_;
  PoolingSpec spec_;
  Buffer winners_;
};

}  // namespace

std::unique_ptr<PoolingOp> PreparePooling(Device& device, const PoolingSpec& spec) {
  if (device.tuned() && spec.method != PoolMethod::kAverageInside) {
    if (auto tuned = device.TunedPooling(spec)) return tuned;
  }
  return VisitType(spec.format.dtype, [&]<class T>() -> std::unique_ptr<PoolingOp> {
    return std::make_unique<ReferencePooling<T>>(device, spec);
  });
}

}  // namespace crema
