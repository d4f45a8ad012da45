#include "ops/channels.h"

namespace crema {

void AddBias(Device& device, const Channels& channels, Destination out, const void* bias,
             const Tensor& x) {
  MapChannels(device, Sum{}, channels, out, bias, x);
}

void SumBiasGradient(Device& device, const Channels& channels, Destination dbias,
                     const Tensor& dy) {
  SumChannels(device, First{}, channels, dbias, dy, dy);
}

void Scale(Device& device, const Channels& channels, Destination out, const void* scale,
           const Tensor& x) {
  MapChannels(device, Product{}, channels, out, scale, x);
}

void SumScaleGradient(Device& device, const Channels& channels, Destination dscale,
                      const Tensor& dy, const Tensor& x) {
  SumChannels(device, Product{}, channels, dscale, dy, x);
}

}  // namespace crema
