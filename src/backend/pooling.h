#pragma once

#include <memory>
#include <string>

#include "backend/device.h"
#include "core/window.h"

namespace crema {

enum class PoolMethod {
  kMax,  // The first of equal maxima wins. A window with no tap in the image gives -FLT_MAX.
  // Divides by the number of taps in the padded image, leaving out any that overhang the padding.
  kAverage,
  // Divides by the number of taps in the image itself. Only the reference operation supports it.
  kAverageInside,
};

struct PoolingSpec {
  int64_t batch = 1, channels = 1;
  Window window;
  Format format;
  PoolMethod method = PoolMethod::kMax;
  bool backward = false;
  // The pixel strides of x and y, and of their gradients. They are 0 (dense) except on the CPU.
  int64_t x_stride = 0, y_stride = 0;

  FeatureMaps input() const { return {batch, channels, window.inputs(), format.layout, x_stride}; }
  FeatureMaps output() const {
    return {batch, channels, window.outputs(), format.layout, y_stride};
  }
};

// Returns one axis's factor of kAverage's divisor at the output coordinate `at`. It is at least 1.
CREMA_HOST_DEVICE inline int AveragedTaps(const WindowAxis& axis, int at) {
  const int room = axis.input + axis.pad_end - axis.Source(at, 0);
  const int taps = (room + axis.dilation - 1) / axis.dilation;
  return taps < 1 ? 1 : taps < axis.kernel ? taps : axis.kernel;
}

// A pooling prepared for one shape. For Backward, it keeps the argmax of the last Forward's maxima.
class PoolingOp {
 public:
  virtual ~PoolingOp() = default;
  virtual std::string name() const = 0;

  virtual void Forward(const void* x, void* y) = 0;
  virtual void Backward(const void* dy, Destination dx) = 0;
};

// Returns the device's tuned operation if it has one for `spec`, and otherwise the reference one.
std::unique_ptr<PoolingOp> PreparePooling(Device& device, const PoolingSpec& spec);

}  // namespace crema
