// Dividing work among threads, and scratch memory among its users.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "backend/cpu/thread_pool.h"
#include "backend/device.h"

namespace crema::cpu {

inline constexpr int kFloatsPerLine = 16;  // The floats in a cache line. No vector is longer.

// Rounds `floats` up to an odd number of cache lines. Rows this far apart fall into different sets
// of the cache.
constexpr int64_t OddLines(int64_t floats) {
  return (DivideUp(floats, kFloatsPerLine) | 1) * kFloatsPerLine;
}

struct Range {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
};

// Returns one of `parts` nearly equal parts of [0, count). They meet at multiples of `unit`.
inline Range PartOf(int64_t count, int64_t part, int64_t parts, int64_t unit = 1) {
  const int64_t units = DivideUp(count, unit);
  return {std::min(count, units * part / parts * unit),
          std::min(count, units * (part + 1) / parts * unit)};
}

// Calls visit(block) for nearly equal blocks of `range`, none longer than `most`, which is a
// multiple of `unit`. An empty range is one empty block.
template <class Visit>
void ForEachBlock(Range range, int64_t most, int64_t unit, const Visit& visit) {
  if (range.size() <= most) return visit(range);
  const int64_t blocks = DivideUp(range.size(), most);
  for (int64_t i = 0; i < blocks; ++i) {
    const Range block = PartOf(range.size(), i, blocks, unit);
    visit(Range{range.begin + block.begin, range.begin + block.end});
  }
}

// How many tasks to make of `count` items that each touch about `values` values. Large jobs get
// several for each thread, so that one slow core does not hold up the rest.
inline int64_t TaskCount(const ThreadPool& pool, int64_t count, int64_t values) {
  constexpr int64_t kLeastValues = 1 << 13, kAmpleValues = 1 << 16;
  const int64_t rounds = std::clamp<int64_t>(count * values / pool.size() / kAmpleValues, 1, 4);
  const int64_t most = std::min(count, pool.size() == 1 ? 1 : rounds * pool.size());
  return std::max<int64_t>(1, std::min(most, count * values / kLeastValues));
}

// Calls body(range, thread) for ranges that together make up [0, count).
template <class Body>
void ParallelFor(ThreadPool& pool, int64_t count, int64_t values, const Body& body) {
  const int64_t tasks = TaskCount(pool, count, values);
  pool.Run(tasks, [&](int64_t task, int thread) { body(PartOf(count, task, tasks), thread); });
}

// Divides the device's scratch into arrays of these lengths, each starting on a cache line.
template <class... Lengths>
std::array<float*, sizeof...(Lengths)> ScratchArrays(Device& device, Lengths... lengths) {
  const int64_t total = (RoundUp(lengths, kFloatsPerLine) + ...);
  auto* next = static_cast<float*>(device.Scratch(total * sizeof(float)));
  return {std::exchange(next, next + RoundUp(lengths, kFloatsPerLine))...};
}

}  // namespace crema::cpu
