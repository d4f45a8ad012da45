#include "backend/cpu/thread_pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <set>
#include <stdexcept>
#include <thread>
#include <vector>

#include "backend/cpu/jobs.h"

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

// Each thread's sum is plain memory, so two threads with one number would be a race.
int64_t SumOfTasks(ThreadPool& pool, int64_t tasks) {
  std::vector<int64_t> sums(pool.size());
  pool.Run(tasks, [&](int64_t task, int thread) { sums[thread] += task; });
  return std::reduce(sums.begin(), sums.end());
}

// Each task waits for all the others to begin, which takes as many threads.
std::set<std::thread::id> ThreadsOf(ThreadPool& pool) {
  std::vector<std::thread::id> threads(pool.size());
  std::atomic<int> begun = 0;
  pool.Run(pool.size(), [&](int64_t task, int /*thread*/) {
    threads[task] = std::this_thread::get_id();
    for (++begun; begun < pool.size();) std::this_thread::yield();
  });
  return {threads.begin(), threads.end()};
}

TEST(ThreadPool, PoolsThatComeAndGoShareTheWorkersWithJobs) {
  std::vector<std::jthread> callers;
  for (const int size : {2, 3, 5}) {
    callers.emplace_back([size] {
      for (int round = 0; round < 30; ++round) {
        ThreadPool pool(size);
        for (int64_t tasks = 0; tasks < 20; ++tasks)
          ASSERT_EQ(SumOfTasks(pool, tasks), tasks * (tasks - 1) / 2);
        std::vector<int> runs(round);
        RunJobs(round, [&](int64_t index) { ++runs[index]; });
        ASSERT_EQ(runs, std::vector<int>(round, 1));
      }
    });
  }
}

TEST(ThreadPool, AllPoolsAndJobsUseTheSameThreads) {
  const int size = AffinityCount() + 1;
  ThreadPool first(size), second(size);
  const std::set<std::thread::id> threads = ThreadsOf(first);
  EXPECT_EQ(std::ssize(threads), size);
  EXPECT_EQ(ThreadsOf(second), threads);
  RunJobs(100, [&](int64_t) { EXPECT_TRUE(threads.contains(std::this_thread::get_id())); });
}

TEST(ThreadPool, JobsThrowWhatTheFirstToFailDid) {
  try {
    RunJobs(50, [](int64_t index) {
      if (index % 10 == 7) throw std::runtime_error(std::to_string(index));
    });
    FAIL();
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "7");
  }
}

TEST(ThreadPool, HasItsThreadsAgainAfterAFork) {
  ThreadPool pool(3);
  ASSERT_EQ(ThreadsOf(pool).size(), 3);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(ThreadsOf(pool).size() == 3 && SumOfTasks(pool, 10) == 45 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ThreadPool, MirrorsTasksWithinEachThreadsRun) {
  const ThreadPool pool(3);
  std::vector<int64_t> mirrored(7);
  for (int task = 0; task < 7; ++task) mirrored[task] = pool.Mirrored(task, 7);
  EXPECT_EQ(mirrored, std::vector<int64_t>({2, 1, 0, 4, 3, 6, 5}));
}

}  // namespace
}  // namespace crema::cpu
