#include "backend/convert.h"

#include "backend/launch.h"
#include "backend/plain/convert_kernel.h"

namespace crema {

void Convert(Device& device, const Tensor& from, Format format, Destination to) {
  if (device.tuned() && device.TunedConvert(from, format, to)) return;
  const FeatureMaps source = from.maps();
  FeatureMaps target = source;
  if (source.channels > 1 && source.positions > 1) target.layout = format.layout;

  const auto convert = [&]<class From, class To>() {
    ForEach(device, from.count(),
            ConvertKernel<From, To>{source, target, from.as<From>(), to.as<To>()});
  };
  const bool narrows = SizeOf(format.dtype) < SizeOf(from.dtype);
  VisitType(narrows ? format.dtype : from.dtype, [&]<class T>() {
    if (from.dtype == format.dtype) {
      convert.template operator()<T, T>();
    } else if (narrows) {
      convert.template operator()<Real<T>, T>();
    } else {
      convert.template operator()<T, Real<T>>();
    }
  });
}

const void* WeightsAs(Device& device, const Tensor& weights, DType dtype, uint64_t version,
                      WeightCache& cache) {
  if (dtype == weights.dtype) return weights.data;
  return cache.Get(device, "narrowed", weights.count() * SizeOf(dtype), version,
                   [&](void* copy) { Convert(device, weights, {dtype}, {copy}); });
}

}  // namespace crema
