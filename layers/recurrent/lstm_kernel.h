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

  // Returns cont·c_before. A stream that restarts gets exactly 0, even if its old state is NaN.
  CREMA_HOST_DEVICE T Carried(T continues, int64_t i) const {
    const T before = c_before[i];
    return continues == 0 ? 0 : continues * before;
  }
};

template <class T>
struct LstmForward {
  LstmCell<T> cell;
  T *c, *h;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t stream, const Team& team) const {
    const T continues = cell.cont[stream];
    ForOwn(team, 0, cell.size, [&](int64_t unit) {
      const int64_t i = stream * cell.size + unit;
      const auto gates = cell.Activate(stream, unit);
      const T state = gates.forget * cell.Carried(continues, i) + gates.input * gates.candidate;
      c[i] = state;
      h[i] = gates.output * Tanh(state);
    });
  }
};
CREMA_REAL_KERNEL(LstmForward);

// `dc_before` may alias `dc`. Either `dc_before` or `dgates` may be null.
template <class T>
struct LstmBackward {
  LstmCell<T> cell;
  const T *c, *dc, *dh;
  Sink<T> dc_before, dgates;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t stream, const Team& team) const {
    // The usual case has no branches, and so vectorises.
    if (dc_before.data && dgates.data && !dc_before.accumulate && !dgates.accumulate)
      return Run(stream, team, [](const Sink<T>& to, int64_t i, T value) { to.data[i] = value; });
    Run(stream, team, [](const Sink<T>& to, int64_t i, T value) {
      if (to.data) to.Put(i, value);
    });
  }

  template <class Team, class Put>
  CREMA_HOST_DEVICE void Run(int64_t stream, const Team& team, Put put) const {
    const int64_t size = cell.size;
    const T continues = cell.cont[stream];
    ForOwn(team, 0, size, [&](int64_t unit) {
      const int64_t i = stream * size + unit, first = 4 * size * stream + unit;
      const auto g = cell.Activate(stream, unit);
      const T carried = cell.Carried(continues, i), dout = dh[i];
      const T squashed = Tanh(c[i]), dstate = dc[i] + dout * g.output * (1 - squashed * squashed);
      put(dc_before, i, dstate * g.forget * continues);
      put(dgates, first, dstate * g.candidate * g.input * (1 - g.input));
      put(dgates, first + size, dstate * carried * g.forget * (1 - g.forget));
      put(dgates, first + 2 * size, dout * squashed * g.output * (1 - g.output));
      put(dgates, first + 3 * size, dstate * g.input * (1 - g.candidate * g.candidate));
    });
  }
};
CREMA_REAL_KERNEL(LstmBackward);

}  // namespace crema
