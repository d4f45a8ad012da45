// Per-element work, as a list of stages that runs in one sweep: by itself, or as the prologue or
// the epilogue of a heavy operation.
#pragma once

#include <cmath>
#include <optional>
#include <span>

#include "backend/device.h"

namespace crema {

// y = x above zero and slope·x below, clamped to [floor, ceiling]. Tuned kernels can apply such an
// activation in registers.
struct Rectifier {
  float slope = 1, floor = -INFINITY, ceiling = INFINITY;

  CREMA_HOST_DEVICE bool clamps() const { return floor > -INFINITY || ceiling < INFINITY; }
  // A NaN passes through unchanged.
  template <class T>
  CREMA_HOST_DEVICE T Clamp(T y) const {
    return y < floor ? T(floor) : y > ceiling ? T(ceiling) : y;
  }
};

// Any function of one value, with its type erased. graph/activation.h makes one from a functor.
class Activation {
 public:
  virtual ~Activation() = default;

  // Both work on `count` adjacent values, and may work in place. With no device, they run on the
  // calling thread.
  virtual void Forward(Device* device, DType dtype, int64_t count, const void* x,
                       void* y) const = 0;
  // dx = dy·f'. `at` holds the output y if slope_from_top is set, and otherwise the input x.
  virtual void Backward(Device* device, DType dtype, int64_t count, const void* dy, const void* at,
                        Destination dx) const = 0;

  bool slope_from_top = false;
  std::optional<Rectifier> rectifier;  // Set if the function is a Rectifier.
};

// y = activation(gate·(scale·x + bias) + addend), where null parts are left out.
struct PointwiseStage {
  const void* scale = nullptr;   // One for each channel, of the Real type.
  const void* bias = nullptr;    // One for each channel, of the Real type.
  const void* gate = nullptr;    // One for each image and channel, of the values' type.
  const void* addend = nullptr;  // In the format of y. In a first stage it may be y itself.
  int64_t addend_stride = 0;     // The addend's pixel stride.
  const void* slopes = nullptr;  // PReLU's, for each channel. They take the activation's place.
  const Activation* activation = nullptr;

  // An activation is either a rectifier or a general function. When it is not of their kind,
  // rectifier() returns the identity and function() returns null.
  Rectifier rectifier() const {
    return activation ? activation->rectifier.value_or(Rectifier{}) : Rectifier{};
  }
  const Activation* function() const {
    return activation && !activation->rectifier ? activation : nullptr;
  }
  bool only_activates() const { return !scale && !bias && !gate && !addend && !slopes; }
};
using Stages = std::span<const PointwiseStage>;

// The operands of a sweep. `y` has the same maps as `x` except for its stride, and may be `x`.
struct PointwiseOperands {
  DType dtype;
  FeatureMaps maps;
  const void* x;
  void* y;
  int64_t y_stride;

  static PointwiseOperands InPlace(DType dtype, const FeatureMaps& maps, void* y) {
    return {dtype, maps, y, y, maps.pixel_stride};
  }
  // Returns the operands of the stages after the first, which work on y in place.
  PointwiseOperands Result() const { return InPlace(dtype, maps.WithStride(y_stride), y); }
};

// Runs the stages with the device's tuned kernel if it has one, or else with the reference kernel.
void ApplyStages(Device& device, Stages stages, const PointwiseOperands& operands);

// Applies the activation to dense or strided values.
void Activate(Device& device, const Activation& activation, const PointwiseOperands& operands);
// Multiplies dy in place by the activation's derivative, found from its output y. y and dy have the
// same strides.
void TakeSlope(Device& device, const Activation& activation, const Tensor& y, void* dy);

}  // namespace crema
