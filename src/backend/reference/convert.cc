#include "backend/convert.h"

#include "backend/conversion_types.h"
#include "backend/launch.h"
#include "backend/reference/convert_kernel.h"

namespace crema {

void Convert(Device& device, const Tensor& from, Format format, Destination to) {
  if (device.tuned() && device.TunedConvert(from, format, to)) return;
  const FeatureMaps source = from.maps();
  FeatureMaps target = source.WithStride(to.pixel_stride);
  if (source.channels > 1 && source.positions > 1) target.layout = format.layout;

  VisitConversion(from.dtype, format.dtype, [&]<class From, class To>() {
    ForEach(device, from.count(),
            ConvertKernel<From, To>{source, target, from.as<From>(), to.as<To>()});
  });
}

const void* WeightsAs(Device& device, const Tensor& weights, DType dtype, uint64_t version,
                      WeightCache& cache) {
  if (dtype == weights.dtype) return weights.data;
  return cache.Get(device, "narrowed", weights.count() * SizeOf(dtype), version,
                   [&](void* copy) { Convert(device, weights, {dtype}, {copy}); });
}

}  // namespace crema
