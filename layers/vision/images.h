#pragma once

#include "core/tensor.h"
#include "core/window.h"

namespace crema {

// A bottom read as a batch of images.
class Images {
 public:
  // The axes before `axis` are the batch. The channels come next or, if `channels_last`, at the
  // end.
  Images(const Shape& shape, int axis, bool channels_last);

  int64_t batch() const { return batch_.count(); }
  int channels() const { return channels_; }
  const Shape& size() const { return size_; }

  // Returns the shape of this batch with `channels` channels, and with each spatial size taken from
  // one field of `window`, such as its output.
  Shape With(int64_t channels, const Window& window, int WindowAxis::*field) const;

  // How a tensor with such a shape lies in memory. An NHWC blob is channels-last as it stands.
  Format FormatOf(const Tensor& tensor) const {
    return {tensor.dtype, channels_last_ ? Layout::kChannelsLast : tensor.layout};
  }
  // Whether the channels are the second axis, as plans assume.
  bool has_usual_axes() const { return batch_.num_axes() == 1 && !channels_last_; }

 private:
  Shape batch_, size_;
  int channels_;
  bool channels_last_;
};

}  // namespace crema
