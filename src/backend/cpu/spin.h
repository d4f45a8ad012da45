#pragma once

#include <chrono>
#include <thread>
#include <utility>

namespace crema::cpu {

// Spins until done() is true, for at most half a millisecond, and returns whether it became true. A
// net's steps come microseconds apart, which is less than it takes to wake a sleeping thread.
template <class Done>
bool SpinUntil(const Done& done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
  // Yielding takes microseconds itself, so the first round outlasts most gaps between steps.
  int pauses = 2048;
  do {
    for (int i = std::exchange(pauses, 256); i > 0; --i) {
      if (done()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    std::this_thread::yield();  // A prefetch thread, or the thread waited for, may need this core.
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace crema::cpu
