#include <cfloat>
#include <cmath>

#include "backend/cpu/window/sweep.h"
#include "backend/int8.h"

namespace crema {

RoundedFilter RoundFilter(const Int8ConvolutionSpec& spec, const void* weights, int64_t channel) {
  if (spec.rounded) return (*spec.rounded)[channel];
  constexpr float kLargestWeight = 127;
  const ConvolutionSpec& g = spec.geometry;
  const int64_t inputs = spec.inputs() / g.groups, taps = g.window.taps();
  const int64_t outputs = spec.outputs() / g.groups;
  const int64_t group = channel / outputs;
  const bool has_outputs_last = spec.is_transposed || spec.has_outputs_last;
  const int64_t input_stride = has_outputs_last ? outputs * taps : taps;
  const float* first = static_cast<const float*>(weights) + group * inputs * outputs * taps +
                       channel % outputs * (has_outputs_last ? taps : inputs * taps);
  const auto for_each_weight = [&](const auto& visit) {
    for (int64_t i = 0; i < inputs; ++i) {
      for (int64_t tap = 0; tap < taps; ++tap) visit(i, first[i * input_stride + tap]);
    }
  };

  float largest = 0;
  for_each_weight([&](int64_t, float weight) { largest = std::max(largest, std::abs(weight)); });
  const float scale = std::max(largest / kLargestWeight, FLT_MIN);
  double mean_error = 0;
  std::vector<int8_t> values;
  values.reserve(inputs * taps);
  for_each_weight([&](int64_t input, float weight) {
    const float rounded = std::rint(weight / scale);
    values.push_back(static_cast<int8_t>(rounded));
    if (!spec.input_means.empty())
      mean_error += (weight - rounded * scale) * spec.input_means[group * inputs + input];
  });
  // Each output of a deconvolution uses only the taps of one phase of the stride.
  if (spec.is_transposed) mean_error /= cpu::StrideProduct(g.window);
  return {std::move(values), scale, static_cast<float>(mean_error)};
}

}  // namespace crema
