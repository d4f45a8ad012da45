#pragma once

#include <algorithm>

#include "layers/classification/labels.h"
#include "proto/loss.pb.h"

namespace crema {

// The ignored label and the normalization that loss_param gives.
class LossSettings {
 public:
  using Message = proto::LossParameter;

  explicit LossSettings(const Message& settings,
                        Message::NormalizationMode fallback = Message::VALID)
      : rule_{settings.has_ignore_label(), settings.ignore_label()},
        mode_(fallback),
        fixed_(std::max(settings.pre_fixed_normalizer(), 1.0f)) {
    if (settings.has_normalize())
      mode_ = settings.normalize() ? Message::VALID : Message::BATCH_SIZE;
    if (settings.has_normalization()) mode_ = settings.normalization();
  }

  const LabelRule& rule() const { return rule_; }

  // Returns the divisor for LossLayer::Total: for VALID, 0, which counts the terms not ignored.
  double Divisor(int64_t samples, int64_t labels) const {
    if (mode_ == Message::PRE_FIXED) return fixed_;
    if (mode_ == Message::FULL) return labels;
    if (mode_ == Message::BATCH_SIZE) return samples;
    return mode_ == Message::NONE ? 1 : 0;
  }

 private:
  LabelRule rule_;
  Message::NormalizationMode mode_;
  float fixed_;
};

}  // namespace crema
