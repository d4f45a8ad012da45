#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <deque>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "backend/convert.h"
#include "runtime/context.h"

namespace crema::testing {

// ‖got - want‖ / ‖want‖, with a floor for results that happen to be near zero.
inline double RelativeError(const std::vector<double>& got, const std::vector<double>& want) {
  double error = 0, size = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    error += std::pow(got.at(i) - want[i], 2);
    size += std::pow(want[i], 2);
  }
  return std::sqrt(error) / (std::sqrt(size) + 0.1);
}

// One run of some operations on one device. Trials with the same seed draw the same operands. These
// are multiples of 1/32, which every type holds exactly.
class Trial {
 public:
  Trial(const Context& context, unsigned seed) : context_(context), random_(seed) {}

  Device& device() const { return *context_.device; }
  DType dtype() const { return context_.dtype; }
  DType real() const { return RealOf(dtype()); }

  void* Operand(int64_t count, DType dtype, double mean = 0) {
    std::vector<double> values(count);
    for (double& value : values) value = mean + static_cast<double>(random_() % 65) / 32 - 1;
    return Put(values, dtype);
  }

  // Allocates a result, which ExpectResultsNear later compares. It starts as NaN, unless the
  // operation accumulates into it.
  Destination Result(const std::string& name, int64_t count, DType dtype, bool accumulate = false,
                     double mean = 0) {
    void* data = Operand(count, dtype, accumulate ? mean : NAN);
    results_[name] = {data, {count}, dtype};
    return {data, accumulate};
  }

  void ExpectResultsNear(const Trial& reference, double tolerance) const {
    for (const auto& [name, result] : results_) {
      EXPECT_LE(RelativeError(Get(result), reference.Get(reference.results_.at(name))), tolerance)
          << name;
    }
  }

 private:
  void* Put(const std::vector<double>& values, DType dtype) {
    const Buffer& buffer = buffers_.emplace_back(device(), values.size() * SizeOf(dtype));
    VisitType(dtype, [&]<class T>() {
      std::vector<T> typed;
      typed.reserve(values.size());
      for (const double value : values) typed.push_back(T(static_cast<Real<T>>(value)));
      device().Upload(buffer.data(), typed.data(), buffer.bytes());
    });
    return buffer.data();
  }

  std::vector<double> Get(const Tensor& tensor) const {
    return VisitType(tensor.dtype, [&]<class T>() {
      std::vector<T> typed(tensor.count());
      device().Download(typed.data(), tensor.data, tensor.bytes());
      return std::vector<double>(typed.begin(), typed.end());
    });
  }

  Context context_;
  std::mt19937 random_;
  std::deque<Buffer> buffers_;
  std::map<std::string, Tensor> results_;
};

}  // namespace crema::testing
