#pragma once

#include "layers/classification/labels.h"
#include "proto/loss.pb.h"

namespace crema {

// What loss_param says.
class LossSettings {
 public:
  using Message = proto::LossParameter;

  explicit LossSettings(const Message& settings,
                        Message::NormalizationMode fallback = Message::VALID)
      : rule_{settings.has_ignore_label(), settings.ignore_label()}, mode_(fallback) {
    if (settings.has_normalize())
      mode_ = settings.normalize() ? Message::VALID : Message::BATCH_SIZE;
    if (settings.has_normalization()) mode_ = settings.normalization();
  }

  const LabelRule& rule() const { return rule_; }

  // As LossLayer::Total takes it.
  int64_t Divisor(int64_t samples, int64_t labels) const {
    if (mode_ == Message::FULL) return labels;
    if (mode_ == Message::BATCH_SIZE) return samples;
    return mode_ == Message::NONE ? 1 : 0;
  }

 private:
  LabelRule rule_;
  Message::NormalizationMode mode_;
};

}  // namespace crema
