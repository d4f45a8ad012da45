#include "backend/cuda/convolution/convolution_plan.h"

#include <array>
#include <iomanip>
#include <sstream>

namespace crema::cuda {

size_t ConvolutionProblem::result_bytes() const {
  const int64_t count = product == ConvolutionProduct::kForward ? spec.output().count()
                        : product == ConvolutionProduct::kData  ? spec.input().count()
                                                                : filter_count();
  return count * SizeOf(spec.format.dtype);
}

std::string ConvolutionProblem::key() const {
  constexpr std::array kProducts = {"forward", "data", "filter"};
  std::ostringstream key;
  key << kProducts[static_cast<int>(product)] << (accumulate ? "+" : "") << " type "
      << static_cast<int>(spec.format.dtype) << " batch " << spec.batch << ' ' << spec.in_channels
      << '>' << spec.out_channels << " groups " << spec.groups;
  for (const WindowAxis& a : {spec.window.depth, spec.window.height, spec.window.width}) {
    key << " [" << a.input << '>' << a.output << " k" << a.kernel << " s" << a.stride << " d"
        << a.dilation << " p" << a.pad << '+' << a.pad_end << ']';
  }
  key << (spec.bias ? " bias" : "") << (spec.residual ? " residual" : "");
  key << (spec.keep_ties ? " keep_ties" : "");
  if (spec.relu_slope) key << " relu " << std::setprecision(9) << *spec.relu_slope;
  return key.str();
}

}  // namespace crema::cuda
