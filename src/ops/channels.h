// Arithmetic between a tensor, in either layout, and a Real array with a value for each channel.
#pragma once

#include "backend/launch.h"
#include "ops/interleaved_channels.h"

namespace crema {

// Describes the tensor's channels or, if `shared` is set, treats the whole tensor as one channel.
inline Channels ChannelsOf(const Tensor& tensor, bool shared = false) {
  return {shared ? FeatureMaps{1, 1, tensor.count(), Layout::kNchw} : tensor.maps()};
}

// Describes an array that spans the tensor's axes [first, last), and is broadcast along the rest. A
// channels-last tensor allows only [1, 2) and [0, 2).
inline Channels ChannelsSpanning(const Tensor& tensor, int first, int last) {
  if (tensor.layout == Layout::kChannelsLast) return {tensor.maps(), /*per_image=*/first == 0};
  const Shape& shape = tensor.shape;
  return {{shape.count(0, first), shape.count(first, last), shape.count(last), Layout::kNchw}};
}

// Whether the kernels of interleaved_channels.h can be used for this tensor.
inline bool SweepsInOrder(const Device& device, const Channels& channels, DType dtype) {
  return device.is_host() && device.tuned() && dtype == DType::kFloat32 && channels.interleaved() &&
         channels.maps.stride() == channels.maps.channels;
}

// out = function(values[channel], a), or function(values[channel], a, b). `out` may be an input.
template <class Function>
void MapChannels(Device& device, const Function& function, const Channels& channels,
                 Destination out, const void* values, const Tensor& a, const Tensor& b = {}) {
  const Runs runs{channels.interleaved() ? channels.maps.channels : channels.maps.positions};
  const auto map = [&]<class T>(T) {
    return ChannelMap<Function, T>{
        function,  channels,  runs,       static_cast<const Real<T>*>(values),
        a.as<T>(), b.as<T>(), out.as<T>()};
  };
  if (SweepsInOrder(device, channels, a.dtype)) {
    const ChannelLines lines(channels);
    return ForEachRow(device, channels.groups() * lines.parts, lines.part_size(),
                      InterleavedChannelMap<Function, float>{lines, map(0.0f)});
  }
  VisitType(a.dtype, [&]<class T>() {
    ForEachRow(device, channels.maps.count() / runs.row_length * runs.per_row(), runs.length(),
               map(T()));
  });
}

// sums[channel] = Σ function(a, b). Does nothing if `sums` is null. Unlike MapChannels, it accepts
// tensors with a pixel stride.
template <class Function>
void SumChannels(Device& device, const Function& function, const Channels& channels,
                 Destination sums, const Tensor& a, const Tensor& b) {
  if (!sums) return;
  const auto total = [&]<class R>(int64_t parts, const R* partial) {
    ForEachRow(device, channels.count(), parts,
               TotalChannelSums<R>{channels.maps.channels, parts, partial, sums.as<R>()});
  };
  if (SweepsInOrder(device, channels, a.dtype)) {
    const ChannelLines lines(channels);
    const int64_t parts = channels.groups() * lines.parts;
    auto* partial = static_cast<float*>(device.Scratch(parts * lines.length * sizeof(float)));
    ForEachRow(device, parts, lines.part_size(),
               InterleavedChannelSums<Function, float>{lines, function, a.as<float>(),
                                                       b.as<float>(), partial});
    return total(lines.parts * lines.pixels, partial);
  }
  VisitType(a.dtype, [&]<class T>() {
    using Partial = PartialChannelSums<Function, T>;
    using R = Real<T>;
    const int64_t parts = DivideUp(channels.repeats(), Partial::kPart);
    const int64_t count = parts * channels.count();
    auto* partial = static_cast<R*>(device.Scratch(count * sizeof(R)));
    ForEach(device, count, Partial{function, channels, parts, a.as<T>(), b.as<T>(), partial},
            std::min(Partial::kPart, channels.repeats()));
    total(parts, partial);
  });
}

// A per-channel bias and its gradient. They are out of line, so that their kernels compile once.
void AddBias(Device& device, const Channels& channels, Destination out, const void* bias,
             const Tensor& x);
void SumBiasGradient(Device& device, const Channels& channels, Destination dbias, const Tensor& dy);

// The same pair for a per-channel scale.
void Scale(Device& device, const Channels& channels, Destination out, const void* scale,
           const Tensor& x);
void SumScaleGradient(Device& device, const Channels& channels, Destination dscale,
                      const Tensor& dy, const Tensor& x);

}  // namespace crema
