#pragma once

#include "layers/classification/accuracy_kernel.h"

namespace crema {

// Takes the first best class at each step, merges repeats, and drops blanks.
template <class T>
struct GreedyDecoder {
  int64_t steps, classes, step_stride, sample_stride, blank;
  bool merges;
  const T* scores;

  // Calls emit(label) for each of a sample's labels in turn.
  template <class Emit>
  CREMA_HOST_DEVICE void Decode(int64_t sample, Emit emit) const {
    int64_t last = blank;
    for (int64_t t = 0; t < steps; ++t) {
      const T* row = scores + sample * sample_stride + t * step_stride;
      int64_t best = 0;
      for (int64_t c = 1; c < classes; ++c) best = row[c] > row[best] ? c : best;
      if (best != blank && !(merges && best == last)) emit(best);
      last = best;
    }
  }
};

// Writes each sample's decoded labels, padded with -1 to the number of steps.
template <class T>
struct WriteDecoded {
  GreedyDecoder<T> decoder;
  T* sequences;

  CREMA_HOST_DEVICE void operator()(int64_t sample) const {
    T* out = sequences + sample * decoder.steps;
    int64_t length = 0;
    decoder.Decode(sample, [&](int64_t label) { out[length++] = T(label); });
    while (length < decoder.steps) out[length++] = -1;
  }
};
CREMA_REAL_KERNEL(WriteDecoded);

// Checks whether a sample's decoded labels equal its true ones, ignoring blanks among those.
template <class T>
struct JudgeDecoded {
  GreedyDecoder<T> decoder;
  int64_t most_labels;
  RunHandle run;
  const T* labels;
  Verdict* verdicts;

  CREMA_HOST_DEVICE void operator()(int64_t sample) const {
    int64_t at = sample * most_labels;
    const auto next_true = [&] {
      int64_t label = LabelRule::kSkipped;
      while (label == LabelRule::kSkipped && at < (sample + 1) * most_labels)
        label = LabelRule{true, static_cast<int>(decoder.blank)}.Read(labels, at++, decoder.classes,
                                                                      run);
      return label;
    };
    bool right = true;
    decoder.Decode(sample, [&](int64_t label) { right &= label == next_true(); });
    while (next_true() != LabelRule::kSkipped) right = false;
    verdicts[sample] = {0, right};
  }
};
CREMA_REAL_KERNEL(JudgeDecoded);

}  // namespace crema
