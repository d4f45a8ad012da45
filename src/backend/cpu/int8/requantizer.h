#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "backend/cpu/int8/byte_kernels.h"
#include "backend/int8.h"

namespace crema::cpu {

// The last part of every int8 operation. It dequantizes blocks of raw values, such as integer sums,
// applies the stages, and stores the values in the result's coding. Apply is thread-safe.
class Requantizer {
 public:
  // What a raw value of one channel stands for: scale·raw + bias.
  struct Meaning {
    float scale, bias;
  };
  // Pixels of the result, `step` apart.
  struct Pixels {
    int64_t first, count, step = 1;
  };

  Requantizer(const FeatureMaps& result, const Int8Codings& codings);

  // Call this before each run. It calls meaning_of(channel) only if the version has changed.
  template <class MeaningOf>
  void Bind(Stages stages, uint64_t version, void* result, const MeaningOf& meaning_of) {
    TakeOperands(stages, result);
    if (std::exchange(version_, version) == version) return;
    for (int64_t c = 0; c < maps_.channels; ++c) Fold(c, meaning_of(c));
  }

  // `raw` has a row for each pixel, which begins with the first of these channels.
  void Apply(const Rows& raw, Pixels pixels, Range channels);

  void NoteNonFinite() { has_seen_non_finite_ = true; }
  // Call this after each run. It throws if the run met a value that is not finite.
  void RequireFinite();

 private:
  void TakeOperands(Stages stages, void* result);
  void Fold(int64_t channel, Meaning meaning);
  void ApplyFirst(const Rows& raw, Pixels pixels, Range channels, const Rows& to);
  void ApplyAll(const Rows& raw, Pixels pixels, Range channels);
  Rows ResultAt(Pixels pixels, int64_t channel) const;
  // Returns a job with this rectifier. If `is_last`, its bounds and its addend's scale are in the
  // result's quantized units.
  Requantization JobFor(Rectifier rectifier, bool is_last) const;

  FeatureMaps maps_;
  Int8Codings codings_;
  std::vector<float> scale_, bias_;  // The first stage's, with each channel's Meaning folded in.
  std::vector<float> result_scale_, zeros_;
  std::optional<uint64_t> version_;
  PointwiseStage first_;
  Stages later_;
  bool has_tail_ = false;  // Whether anything is left after the first stage's rectifier.
  void* result_ = nullptr;
  std::atomic<bool> has_seen_non_finite_ = false;
};

// Returns the part of `rows` that begins at (row, column).
Rows RowsFrom(const Rows& rows, int64_t row, int64_t column);

inline Element ElementOf(const Coding& coding) { return coding ? Element::kByte : Element::kFloat; }

}  // namespace crema::cpu
