#pragma once

#include "backend/kernel.h"

namespace crema {

template <class From, class To>
struct ConvertKernel {
  FeatureMaps source, target;
  const From* from;
  Sink<To> to;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const bool same_order = source.layout == target.layout;
    to.Put(target.Offset(index),
           from[same_order ? source.Offset(index) : source.Offset(target.Locate(index))]);
  }
};

template <class T>
using ReorderKernel = ConvertKernel<T, T>;
CREMA_KERNEL(ReorderKernel);
CREMA_KERNEL_INSTANCE(ConvertKernel<float, BFloat16>);
CREMA_KERNEL_INSTANCE(ConvertKernel<float, Float16>);
CREMA_KERNEL_INSTANCE(ConvertKernel<BFloat16, float>);
CREMA_KERNEL_INSTANCE(ConvertKernel<Float16, float>);

}  // namespace crema
