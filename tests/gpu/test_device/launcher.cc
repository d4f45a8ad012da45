// Runs a kernel's threads as fibers, so that barriers and shuffles work as they do on a GPU.
#include <cuda_runtime.h>

#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <memory>
#include <vector>

#include "tests/gpu/test_device/rules.h"

dim3 threadIdx, blockIdx, gridDim;

namespace test_device {
namespace {

using boost::context::fiber;

constexpr unsigned kWarpSize = 32;
constexpr size_t kStackBytes = 256 << 10;

struct Barrier {
  unsigned arrived = 0, generation = 0;
};

class Block {
 public:
  Block(unsigned size, const std::function<void()>& thread)
      : size_(size), thread_(thread), warps_(size / kWarpSize), offers_(size) {}

  // The order of the threads is free, and changing it exposes a missing barrier.
  void Run(bool reversed) {
    static boost::context::pooled_fixedsize_stack stacks(kStackBytes);
    std::vector<fiber> waiting;
    // One fiber runs threads one after another, until one of them has to wait.
    unsigned next = 0;
    while (next < size_) {
      fiber started(std::allocator_arg, stacks, [&](fiber&& scheduler) {
        scheduler_ = std::move(scheduler);
        while (next < size_) {
          threadIdx = dim3(reversed ? size_ - 1 - next : next, 0, 0);
          ++next;
          thread_();
        }
        return std::move(scheduler_);
      });
      if (fiber blocked = std::move(started).resume()) waiting.push_back(std::move(blocked));
    }
    while (!waiting.empty()) {
      has_progressed_ = false;
      for (fiber& each : waiting) each = std::move(each).resume();
      std::erase_if(waiting, [](const fiber& each) { return !each; });
      if (!has_progressed_)
        Trap("some threads never reach a barrier or shuffle that others wait at");
    }
  }

  void Synchronize() { Wait(whole_, size_); }

  uint64_t Exchange(uint64_t value, int mask) {
    Barrier& warp = warps_[threadIdx.x / kWarpSize];
    // Two sets of offers take turns, so that a fast lane cannot overwrite one that is still unread.
    const unsigned turn = warp.generation % 2;
    offers_[threadIdx.x][turn] = value;
    Wait(warp, kWarpSize);
    return offers_[threadIdx.x ^ mask][turn];
  }

 private:
  void Wait(Barrier& barrier, unsigned members) {
    const dim3 self = threadIdx;
    const unsigned generation = barrier.generation;
    if (++barrier.arrived == members) barrier = {0, generation + 1};
    while (barrier.generation == generation) scheduler_ = std::move(scheduler_).resume();
    has_progressed_ = true;
    threadIdx = self;
  }

  unsigned size_;
  const std::function<void()>& thread_;
  fiber scheduler_;
  Barrier whole_;
  std::vector<Barrier> warps_;
  std::vector<std::array<uint64_t, 2>> offers_;
  bool has_progressed_ = false;
};

Block* running = nullptr;

}  // namespace

void RunGrid(dim3 blocks, dim3 threads, const std::function<void()>& thread) {
  static unsigned blocks_run = 0;
  Block block(threads.x, thread);
  running = &block;
  gridDim = blocks;
  for (unsigned y = 0; y < blocks.y; ++y) {
    for (unsigned x = blocks.x; x-- > 0;) {
      blockIdx = dim3(x, y, 0);
      block.Run(++blocks_run % 3 == 0);
    }
  }
  running = nullptr;
}

uint64_t Exchange(uint64_t value, int mask) { return running->Exchange(value, mask); }

}  // namespace test_device

void __syncthreads() { test_device::running->Synchronize(); }
