#pragma once

#include "backend/kernel.h"
#include "core/math.h"

namespace crema {

// One step of an LSTM, from its gates before their activations: (streams, 4, size), in the order
// input, forget, output, candidate.
//   c = cont·σ(forget)·c_before + σ(input)·tanh(candidate)      h = σ(output)·tanh(c)
template <class T>
struct LstmCell {
  struct Gates {
    T input, forget, output, candidate;
  };

  int64_t size;
  const T *gates, *c_before, *cont;

  CREMA_HOST_DEVICE Gates Activate(int64_t stream, int64_t unit) const {
    const T* own = gates + 4 * size * stream + unit;
    return {Logistic(own[0]), Logistic(own[size]), Logistic(own[2 * size]), Tanh(own[3 * size])};
  }

  // A stream that starts afresh forgets even a NaN.
  CREMA_HOST_DEVICE T Carried(int64_t stream, int64_t i) const {
    return cont[stream] == 0 ? 0 : cont[stream] * c_before[i];
  }
};

template <class T>
struct LstmForward {
  LstmCell<T> cell;
  T *c, *h;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t stream, const Team& team) const {
    ForOwn(team, 0, cell.size, [&](int64_t unit) {
      const int64_t i = stream * cell.size + unit;
      const auto gates = cell.Activate(stream, unit);
      const T state = gates.forget * cell.Carried(stream, i) + gates.input * gates.candidate;
      c[i] = state;
      h[i] = gates.output * Tanh(state);
    });
  }
};
CREMA_REAL_KERNEL(LstmForward);

// `dc_before` may be `dc`. Either result may be null.
template <class T>
struct LstmBackward {
  LstmCell<T> cell;
  const T *c, *dc, *dh;
  Sink<T> dc_before, dgates;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t stream, const Team& team) const {
    const int64_t size = cell.size;
    ForOwn(team, 0, size, [&](int64_t unit) {
      const int64_t i = stream * size + unit, first = 4 * size * stream + unit;
      const auto g = cell.Activate(stream, unit);
      const T squashed = Tanh(c[i]), dstate = dc[i] + dh[i] * g.output * (1 - squashed * squashed);
      if (dc_before.data) dc_before.Put(i, dstate * g.forget * cell.cont[stream]);
      if (!dgates.data) return;
      dgates.Put(first, dstate * g.candidate * g.input * (1 - g.input));
      dgates.Put(first + size, dstate * cell.Carried(stream, i) * g.forget * (1 - g.forget));
      dgates.Put(first + 2 * size, dh[i] * squashed * g.output * (1 - g.output));
      dgates.Put(first + 3 * size, dstate * g.input * (1 - g.candidate * g.candidate));
    });
  }
};
CREMA_REAL_KERNEL(LstmBackward);

}  // namespace crema
