#include "backend/cpu/thread_pool.h"

#include <gtest/gtest.h>

#include <vector>

namespace crema::cpu {
namespace {

TEST(ThreadPool, RunsEveryTaskOfEveryJobOnce) {
  for (const int size : {1, 2, 5}) {
    ThreadPool pool(size);
    for (int job = 0; job < 500; ++job) {
      std::vector<int> runs(job % 17);
      pool.Run(std::ssize(runs), [&](int64_t task, int thread) { runs[task] += thread < size; });
      ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
    }
  }
}

TEST(ThreadPool, MirrorsTasksWithinEachThreadsRun) {
  const ThreadPool pool(3);
  std::vector<int64_t> mirrored(7);
  for (int task = 0; task < 7; ++task) mirrored[task] = pool.Mirrored(task, 7);
  EXPECT_EQ(mirrored, std::vector<int64_t>({2, 1, 0, 4, 3, 6, 5}));
}

}  // namespace
}  // namespace crema::cpu
