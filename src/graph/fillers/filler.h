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
  // Checks the settings. Errors name `field`.
  Filler(const proto::FillerParameter& settings, const char* field);

  // Whether it gives the same values every time.
  bool is_constant() const { return kind_ == Kind::kConstant || kind_ == Kind::kFile; }

  // Lets the filler's file, if it has one, be found relative to this prototxt.
  void ResolveFile(const std::string& prototxt);

  // Whether the prototxt omits this filler, so that it has the default settings.
  bool is_left_out() const { return is_left_out_; }

  // If `run.state` is null, draws from `run.sequence` itself. Otherwise each run draws anew.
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

  // Returns the fan-in, the fan-out or their mean, as variance_norm selects.
  double Fan(const Shape& shape) const;

  Kind kind_ = Kind::kConstant;
  // By kind: the constant, min and max, the mean and the standard deviation, or the probability.
  float first_ = 0, second_ = 0;
  bool is_left_out_ = false;
  int trials_ = 0;
  int sparse_ = -1;
  float fan_out_share_ = 0;
  std::string file_;
};

}  // namespace crema
