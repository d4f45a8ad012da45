#include "api/conversions.h"

#include <algorithm>
#include <cstring>

#include "proto/net.pb.h"

namespace crema::api {

DeviceOptions DeviceOptionsOf(const Options& options) {
  const Precision precision = ParsePrecision(options.precision);
  Require(precision != Precision::kFloat64, "precision fp64 is only for the command line");
  DeviceOptions device{.gpu = options.gpu,
                       .threads = options.threads,
                       .precision = precision,
                       .keep_ties = options.keep_ties};
  if (!options.calibration.empty()) device.calibrations = {options.calibration};
  return device;
}

void ApplyState(const Options& options, proto::NetState& state) {
  if (options.level != 0) state.set_level(options.level);
  for (const std::string& stage : options.stages) state.add_stage(stage);
}

Blob& ShapedInput(Net& net, const std::string& name, size_t count, const Dims& shape) {
  Blob& blob = net.input(name);
  const Shape wanted = shape.empty() ? blob.shape() : Shape(shape);
  Require(wanted.count() == static_cast<int64_t>(count), "the input ", Quoted(name), " of shape ",
          wanted, " needs ", wanted.count(), " values, not ", count);
  blob.data().Return();
  blob.Reshape(wanted);
  return blob;
}

void SetInput(Net& net, const std::string& name, std::span<const float> values, const Dims& shape) {
  std::ranges::copy(
      values, static_cast<float*>(ShapedInput(net, name, values.size(), shape).data().WriteHost()));
}

Array ArrayOf(const Blob& blob) {
  return {blob.shape().sizes(),
          {static_cast<const float*>(blob.data().ReadHost()), static_cast<size_t>(blob.count())}};
}

}  // namespace crema::api
