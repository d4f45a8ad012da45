// A portable kernel is a small struct in a header named *_kernel.h, free of protobuf, that both the
// CPU build and the CUDA module compile. There are three kinds, launched from launch.h:
//
//   a map              T operator()(T x, ...) const                   Map
//   an element kernel  void operator()(int64_t index) const           ForEach
//   a row kernel       void operator()(int64_t row, Team team) const  ForEachRow
//
// Elements and rows run concurrently and in any order, so each must write only its own outputs.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "core/dtype.h"
#include "core/host_device.h"
#include "core/tensor.h"

// Follow each kernel's definition with one of the macros below. The CUDA module defines
// CREMA_KERNEL_INSTANCE itself, so that it compiles its own copy of the kernel.
#ifndef CREMA_KERNEL_INSTANCE
#define CREMA_KERNEL_INSTANCE(...) static_assert(std::is_trivially_copyable_v<__VA_ARGS__>)
#endif
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are templates.
// Declares Kernel<T> for float and double.
#define CREMA_REAL_KERNEL(Kernel)       \
  CREMA_KERNEL_INSTANCE(Kernel<float>); \
  CREMA_KERNEL_INSTANCE(Kernel<double>)
// Declares Kernel<T> for the 16-bit types as well.
#define CREMA_KERNEL(Kernel)               \
  CREMA_REAL_KERNEL(Kernel);               \
  CREMA_KERNEL_INSTANCE(Kernel<BFloat16>); \
  CREMA_KERNEL_INSTANCE(Kernel<Float16>)
// Declares a map's kernel for all four types.
#define CREMA_MAP(Function) CREMA_KERNEL(Mapped<Function>::Kernel)
// NOLINTEND(bugprone-macro-parentheses)

// Placed before a loop, this lets GCC vectorise it with no run-time tests for overlapping arrays.
#if defined(__clang__) || defined(__CUDACC__)
#define CREMA_INDEPENDENT_ITERATIONS
#else
#define CREMA_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

namespace crema {

// A team is the threads that share a row. Each takes the columns rank(), rank() + size(), and so
// on, and all must reach every Sum and Max. On the CPU a team is always this single thread. On a
// GPU it may also be a warp or a block.
struct SoloTeam {
  static constexpr int rank() { return 0; }
  static constexpr int size() { return 1; }
  template <class T>
  static constexpr T Sum(T value) {
    return value;
  }
  template <class T>
  static constexpr T Max(T value) {
    return value;
  }
};

// Calls body(i) for this thread's share of [begin, end): each i that equals rank() modulo size().
template <class Team, class Body>
CREMA_HOST_DEVICE void ForOwn(const Team& team, int64_t begin, int64_t end, Body body) {
  // A team's size is a power of two.
  const int64_t first = begin + ((team.rank() - begin) & (team.size() - 1));
  CREMA_INDEPENDENT_ITERATIONS
  for (int64_t i = first; i < end; i += team.size()) body(i);
}

// Returns Σ term(i) over [begin, end), summed by the whole team. A single thread keeps several
// partial sums, so that the loop vectorises.
template <class Team, class Term>
CREMA_HOST_DEVICE double SumOver(const Team& team, int64_t begin, int64_t end, Term term) {
  constexpr int kSums = 16;
  double sum = 0;
  if (std::is_same_v<Team, SoloTeam> && end - begin >= kSums) {
    double sums[kSums] = {};
    for (; begin + kSums <= end; begin += kSums) {
      for (int i = 0; i < kSums; ++i) sums[i] += term(begin + i);
    }
    for (const double each : sums) sum += each;
  }
  ForOwn(team, begin, end, [&](int64_t i) { sum += term(i); });
  return team.Sum(sum);
}

// Cuts each row into runs of at most kLength values, so that threads can share even a single long
// row. Runs are numbered consecutively across the rows.
struct Runs {
  static constexpr int64_t kLength = 4096;
  int64_t row_length;

  CREMA_HOST_DEVICE int64_t per_row() const { return (row_length + kLength - 1) / kLength; }
  CREMA_HOST_DEVICE int64_t length() const { return row_length < kLength ? row_length : kLength; }
  CREMA_HOST_DEVICE int64_t Row(int64_t run) const {
    return row_length <= kLength ? run : run / per_row();
  }
  CREMA_HOST_DEVICE int64_t Begin(int64_t run) const {
    return row_length <= kLength ? 0 : run % per_row() * kLength;
  }
  CREMA_HOST_DEVICE int64_t End(int64_t run) const {
    return Begin(run) + kLength < row_length ? Begin(run) + kLength : row_length;
  }
};

// The element kernel that applies a map of one to three inputs.
template <class Function, class T>
struct MapKernel {
  using R = Real<T>;
  static constexpr int kInputs = std::is_invocable_v<Function, R>      ? 1
                                 : std::is_invocable_v<Function, R, R> ? 2
                                                                       : 3;
  Function function;
  Sink<T> out;
  std::array<const T*, kInputs> in;

  // Returns function(read(0), read(1), ...).
  template <class Read>
  CREMA_HOST_DEVICE R Apply(Read read) const {
    if constexpr (kInputs == 1) {
      return function(R(read(0)));
    } else if constexpr (kInputs == 2) {
      return function(R(read(0)), R(read(1)));
    } else {
      return function(R(read(0)), R(read(1)), R(read(2)));
    }
  }

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    out.Put(index, Apply([&](int input) { return in[input][index]; }));
  }
};

template <class Function>
struct Mapped {
  template <class T>
  using Kernel = MapKernel<Function, T>;
};

}  // namespace crema
