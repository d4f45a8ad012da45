// Arithmetic between a tensor, in either layout, and a Real array with a value for each channel.
#pragma once

#include "backend/launch.h"
#include "ops/channel_kernel.h"

namespace crema {

// The tensor's channels or, if they are `shared`, all of it as one.
inline Channels ChannelsOf(const Tensor& tensor, bool shared = false) {
  return {shared ? FeatureMaps{1, 1, tensor.count(), Layout::kNchw} : tensor.maps()};
}

// For an array that spans the tensor's axes [first, last). Channels-last allows [1, 2) and [0, 2).
inline Channels ChannelsSpanning(const Tensor& tensor, int first, int last) {
  if (tensor.layout == Layout::kChannelsLast) return {tensor.maps(), /*per_image=*/first == 0};
  const Shape& shape = tensor.shape;
  return {{shape.count(0, first), shape.count(first, last), shape.count(last), Layout::kNchw}};
}

// out = function(values[channel], a), or function(values[channel], a, b). `out` may be an input.
template <class Function>
void MapChannels(Device& device, const Function& function, const Channels& channels,
                 Destination out, const void* values, const Tensor& a, const Tensor& b = {}) {
  const Runs runs{channels.interleaved() ? channels.maps.channels : channels.maps.positions};
  VisitType(a.dtype, [&]<class T>() {
    ForEachRow(
        device, channels.maps.count() / runs.row_length * runs.per_row(), runs.length(),
        ChannelMap<Function, T>{function, channels, runs, static_cast<const Real<T>*>(values),
                                a.as<T>(), b.as<T>(), out.as<T>()});
  });
}

// sums[channel] = Σ function(a, b), unless nobody needs them.
template <class Function>
void SumChannels(Device& device, const Function& function, const Channels& channels,
                 Destination sums, const Tensor& a, const Tensor& b) {
  if (!sums) return;
  VisitType(a.dtype, [&]<class T>() {
    using Partial = PartialChannelSums<Function, T>;
    using R = Real<T>;
    const int64_t parts = DivideUp(channels.repeats(), Partial::kPart);
    const int64_t count = parts * channels.count();
    auto* partial = static_cast<R*>(device.Scratch(count * sizeof(R)));
    ForEach(device, count, Partial{function, channels, parts, a.as<T>(), b.as<T>(), partial},
            std::min(Partial::kPart, channels.repeats()));
    ForEachRow(device, channels.count(), parts,
               TotalChannelSums<R>{channels.maps.channels, parts, partial, sums.as<R>()});
  });
}

// The two that every bias needs, compiled once.
void AddBias(Device& device, const Channels& channels, Destination out, const void* bias,
             const Tensor& x);
void SumBiasGradient(Device& device, const Channels& channels, Destination dbias, const Tensor& dy);

// And those of a scale.
void Scale(Device& device, const Channels& channels, Destination out, const void* scale,
           const Tensor& x);
void SumScaleGradient(Device& device, const Channels& channels, Destination dscale,
                      const Tensor& dy, const Tensor& x);

}  // namespace crema
