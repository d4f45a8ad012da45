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

// Picks the quickest method for each product. It uses a cost model and times nothing, so that
// results are reproducible.
Methods ChooseMethods(const ConvolutionSpec& spec, int threads);

// Returns the cost model's estimate for the quickest method of one product, on one thread.
double EstimateCycles(const ConvolutionSpec& spec, Direction direction);

}  // namespace crema::cpu
