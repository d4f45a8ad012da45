// Runs portable kernels (kernel.h) on any device.
#pragma once

#include <concepts>
#include <cstdint>

#include "backend/device.h"
#include "backend/kernel.h"
#include "core/host/instruction_sets.h"

namespace crema {
namespace launch_internal {

template <class Kernel>
[[gnu::flatten]] void RunRange(const void* erased, int64_t begin, int64_t end) {
  // A local copy, which no store can alias, keeps the kernel's fields in registers.
  const Kernel kernel = *static_cast<const Kernel*>(erased);
  if constexpr (std::invocable<Kernel, int64_t>) {
    CREMA_INDEPENDENT_ITERATIONS
    for (int64_t index = begin; index < end; ++index) kernel(index);
  } else {
    for (int64_t row = begin; row < end; ++row) kernel(row, SoloTeam{});
  }
}

#ifdef __x86_64__
template <class Kernel>
[[gnu::flatten, gnu::target("avx2,fma")]] void RunRangeAvx2(const void* erased, int64_t begin,
                                                            int64_t end) {
  RunRange<Kernel>(erased, begin, end);
}

template <class Kernel>
[[gnu::flatten, gnu::target("avx2,fma,avx512f,avx512vl,avx512bw,avx512dq")]] void RunRangeAvx512(
    const void* erased, int64_t begin, int64_t end) {
  RunRange<Kernel>(erased, begin, end);
}
#endif

// Whether a kernel is a template with T among its arguments.
template <class Kernel, class T>
inline constexpr bool kWorksOn = false;
template <template <class...> class Kernel, class... Arguments, class T>
inline constexpr bool kWorksOn<Kernel<Arguments...>, T> = (std::same_as<Arguments, T> || ...);

template <class Kernel>
void Launch(Device* device, int64_t count, int64_t cost, const Kernel& kernel) {
  if (count == 0) return;
  auto* run = &RunRange<Kernel>;
#ifdef __x86_64__
  // Each instruction set adds build time, so only float32 kernels are compiled for all three. The
  // 16-bit types are meant for GPUs, and get only the baseline.
  if constexpr (!kWorksOn<Kernel, BFloat16> && !kWorksOn<Kernel, Float16>) {
    if (InstructionSets::OfHost().avx2) run = &RunRangeAvx2<Kernel>;
  }
  if constexpr (kWorksOn<Kernel, float>) {
    if (InstructionSets::OfHost().avx512) run = &RunRangeAvx512<Kernel>;
  }
#endif
  device ? device->Launch({typeid(Kernel), &kernel, count, cost, run}) : run(&kernel, 0, count);
}

}  // namespace launch_internal

// Calls kernel(index) for each index in [0, count). Each call reads roughly `cost` values.
template <std::invocable<int64_t> Kernel>
void ForEach(Device& device, int64_t count, const Kernel& kernel, int64_t cost = 1) {
  launch_internal::Launch(&device, count, cost, kernel);
}

// As above, but runs on the calling thread if `device` is null.
template <std::invocable<int64_t> Kernel>
void ForEach(Device* device, int64_t count, const Kernel& kernel) {
  launch_internal::Launch(device, count, 1, kernel);
}

// Calls kernel(row, team) for each row in [0, rows). The device sizes the teams by `length`.
template <std::invocable<int64_t, SoloTeam> Kernel>
void ForEachRow(Device& device, int64_t rows, int64_t length, const Kernel& kernel) {
  launch_internal::Launch(&device, rows, length, kernel);
}

// Zeroes a dense gradient unless `to` accumulates, and returns a destination that does. It is for
// kernels that can only add to their result, or that write only part of it.
inline Destination Cleared(Device& device, Destination to, size_t bytes) {
  if (to && !to.accumulate) device.Zero(to.data, bytes);
  return {to.data, true};
}

// out[i] = function(first[i], rest[i]...). All share one format, and `out` may be an input.
template <class Function, std::derived_from<Tensor>... Rest>
void Map(Device& device, const Function& function, Destination out, const Tensor& first,
         const Rest&... rest) {
  VisitType(first.dtype, [&]<class T>() {
    static_assert(MapKernel<Function, T>::kInputs == 1 + sizeof...(Rest));
    ForEach(
        device, first.count(),
        MapKernel<Function, T>{function, out.as<T>(), {first.as<T>(), rest.template as<T>()...}});
  });
}

}  // namespace crema
