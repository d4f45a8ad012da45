// The ways to compute a convolution's products, and the choice among them.
#pragma once

#include <string>
#include <vector>

#include "backend/convolution.h"
#include "backend/cpu/winograd/winograd.h"

namespace crema::cpu {

struct Method {
  enum class Kind { kGemm, kDepthwise, kWinograd };

  Kind kind = Kind::kGemm;
  WinogradPlan plan{};

  std::string name() const;
};

struct Methods {
  Method forward, data_gradient, filter_gradient;
};

// Every method that can compute `spec`.
std::vector<Method> PossibleMethods(const ConvolutionSpec& spec);

// The quickest for each product, by a model and not by trial, so that results repeat.
Methods ChooseMethods(const ConvolutionSpec& spec, int threads);

// What that model expects of the quickest method for one product, on one thread.
double EstimateCycles(const ConvolutionSpec& spec, Direction direction);

}  // namespace crema::cpu
