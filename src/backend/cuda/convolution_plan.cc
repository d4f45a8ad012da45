#include "backend/cuda/convolution_plan.h"

#include "core/check.h"

namespace crema::cuda {

size_t ConvolutionProblem::result_bytes() const {
  const int64_t count = pass == ConvolutionPass::kForward ? spec.output().count()
                        : pass == ConvolutionPass::kData  ? spec.input().count()
                                                          : filter_count();
  return count * SizeOf(spec.format.dtype);
}

std::string ConvolutionProblem::key() const {
  std::ostringstream key;
  const auto add = [&](auto... fields) { ((key << fields << ' '), ...); };
  add(static_cast<int>(pass), accumulate, static_cast<int>(spec.format.dtype), spec.batch,
      spec.in_channels, spec.out_channels, spec.groups, spec.bias, spec.residual,
      spec.relu_slope.value_or(1));
  for (const WindowAxis& a : {spec.window.depth, spec.window.height, spec.window.width}) {
    add(a.input, a.output, a.kernel, a.stride, a.dilation, a.pad, a.pad_end);
  }
  return key.str();
}

}  // namespace crema::cuda
