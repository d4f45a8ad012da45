#pragma once

#include <string>

#include "backend/device.h"
#include "graph/run_state.h"

namespace crema {
namespace proto {
class FillerParameter;
}

// Gives a blob its first values.
class Filler {
 public:
  explicit Filler(float constant = 0) : first_(constant) {}
  // Checks the settings, and blames `field`.
  Filler(const proto::FillerParameter& settings, const char* field);

  // Whether it gives the same values every time.
  bool is_constant() const { return kind_ == Kind::kConstant || kind_ == Kind::kFile; }

  // If it reads a file, that may then lie beside this prototxt.
  void ResolveFile(const std::string& prototxt);

  // Whether the prototxt could have given one, and did not.
  bool is_left_out() const { return is_left_out_; }

  // With no `run.state`, the numbers are those of `run.sequence` itself.
  void Fill(Device& device, const Tensor& tensor, const RunHandle& run) const;

 private:
  enum class Kind {
    kConstant,
    kUniform,
    kGaussian,
    kUnitBall,
    kXavier,
    kMsra,
    kBilinear,
    kBinomial,
    kGaussianUnitBall,
    kFile
  };

  double Fan(const Shape& shape) const;

  Kind kind_ = Kind::kConstant;
  float first_ = 0,
        second_ = 0;  // The value; the bounds; the mean and the deviation; or the probability.
  bool is_left_out_ = false;
  int trials_ = 0;
  int sparse_ = -1;
  float fan_out_share_ = 0;
  std::string file_;
};

}  // namespace crema
