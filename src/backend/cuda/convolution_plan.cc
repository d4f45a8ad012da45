#include "backend/cuda/convolution_plan.h"

#include <array>
#include <iomanip>
#include <sstream>

namespace crema::cuda {

size_t ConvolutionProblem::result_bytes() const {
  const int64_t count = pass == ConvolutionPass::kForward ? spec.output().count()
                        : pass == ConvolutionPass::kData  ? spec.input().count()
                                                          : filter_count();
  return count * SizeOf(spec.format.dtype);
}

std::string ConvolutionProblem::key() const {
  constexpr std::array kPasses = {"forward", "data", "filter"};
  std::ostringstream key;
  key << kPasses[static_cast<int>(pass)] << (accumulate ? "+" : "") << " type "
      << static_cast<int>(spec.format.dtype) << " batch " << spec.batch << ' ' << spec.in_channels
      << '>' << spec.out_channels << " groups " << spec.groups;
  for (const WindowAxis& a : {spec.window.depth, spec.window.height, spec.window.width}) {
    key << " [" << a.input << '>' << a.output << " k" << a.kernel << " s" << a.stride << " d"
        << a.dilation << " p" << a.pad << '+' << a.pad_end << ']';
  }
  key << (spec.bias ? " bias" : "") << (spec.residual ? " residual" : "");
  if (spec.relu_slope) key << " relu " << std::setprecision(9) << *spec.relu_slope;
  return key.str();
}

}  // namespace crema::cuda
