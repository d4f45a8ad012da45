#include "layers/vision/images.h"

#include <climits>

#include "core/check.h"
#include "layers/vision/window_settings.h"

namespace crema {

Images::Images(const Shape& shape, int axis, bool channels_last) : channels_last_(channels_last) {
  const int first = shape.Axis(axis), last = shape.num_axes() - 1;
  const int64_t channels = shape[channels_last ? last : first];
  Require(channels <= INT_MAX, channels, " channels are past the limit of ", INT_MAX);
  channels_ = static_cast<int>(channels);
  batch_ = shape.Slice(0, first);
  size_ = channels_last ? shape.Slice(first, last) : shape.Slice(first + 1, last + 1);
}

Shape Images::With(int64_t channels, const Window& window, int WindowAxis::*field) const {
  const Shape size = AppendAxes({}, window, size_.num_axes(), field);
  return channels_last_ ? batch_.Append(size).Append(channels)
                        : batch_.Append(channels).Append(size);
}

}  // namespace crema
