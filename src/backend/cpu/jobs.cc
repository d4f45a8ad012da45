#include "backend/cpu/jobs.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

#include "backend/cpu/thread_pool.h"

namespace crema::cpu {
namespace {

constexpr int64_t kMostJobThreads = 32;

}  // namespace

void RunJobs(int64_t count, const std::function<void(int64_t)>& job) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t index = next++; index < count; index = next++) {
      try {
        job(index);
      } catch (...) {
        failures[index] = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    const int64_t threads = std::min({count, int64_t{AffinityCount()}, kMostJobThreads});
    for (int64_t thread = 1; thread < threads; ++thread) helpers.emplace_back(work);
    work();
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace crema::cpu
