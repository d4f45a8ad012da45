#include "backend/cpu/workers.h"

#include <pthread.h>

#include <algorithm>
#include <memory>
#include <system_error>

#include "backend/cpu/jobs.h"
#include "backend/cpu/spin.h"
#include "backend/cpu/thread_count.h"
#include "core/check.h"

namespace crema::cpu {
namespace {

constexpr int kMostJobThreads = 32;

// The Workers object is never deleted, because its threads may run until the process ends.
std::atomic<Workers*> process_workers = nullptr;

}  // namespace

Workers& Workers::OfProcess() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { process_workers = nullptr; });
  Workers* workers = process_workers;
  if (workers) return *workers;
  auto made = std::make_unique<Workers>();
  return process_workers.compare_exchange_strong(workers, made.get()) ? *made.release() : *workers;
}

void Workers::Worker::Signal() {
  ++signals;
  signals.notify_one();
}

void Workers::Start(int count) {
  Require(count < kMost, "cannot start ", count + 1, " threads: the most is ", kMost);
  for (; started_ < count; ++started_) {
    auto worker = std::make_unique<Worker>();
    try {
      std::thread([this, index = started_, &own = *worker] { Work(index, own); }).detach();
    } catch (const std::system_error& error) {
      Fail("cannot start ", count + 1, " threads: ", error.what());
    }
    workers_[started_] = worker.release();
  }
}

int Workers::Reserve(int count) {
  const std::lock_guard lock(mutex_);
  const auto pools_at = [&](int index) { return index < started_ ? workers_[index]->pools : 0; };
  int first = 0;
  for (int next = count; next + count < AffinityCount(); next += count) {
    if (pools_at(next) < pools_at(first)) first = next;
  }
  Start(first + count);
  for (int index = first; index < first + count; ++index) ++workers_[index]->pools;
  return first;
}

void Workers::Release(ThreadPool& pool) {
  {
    const std::lock_guard lock(mutex_);
    for (int i = 0; i < pool.size() - 1; ++i) {
      Worker& worker = *workers_[pool.first_worker_ + i];
      --worker.pools;
      ThreadPool* own = &pool;
      if (worker.invitation.compare_exchange_strong(own, nullptr)) --pool.invited_;
    }
  }
  while (!SpinUntil([&] { return pool.invited_ == 0; })) {
  }
}

// A new invitation replaces any that the worker has not yet read.
void Workers::Invite(ThreadPool& pool) {
  pool.invited_ += pool.size() - 1;
  for (int i = 0; i < pool.size() - 1; ++i) {
    Worker& worker = *workers_[pool.first_worker_ + i];
    if (ThreadPool* unread = worker.invitation.exchange(&pool)) --unread->invited_;
    worker.Signal();
  }
}

void Workers::Work(int index, Worker& worker) {
  for (bool expects_kernel = false;;) {
    const uint32_t seen = worker.signals;
    if (ThreadPool* pool = worker.invitation.exchange(nullptr)) {
      pool->TakeTasks(1 + index - pool->first_worker_);
      --pool->invited_;
      expects_kernel = true;
    }
    if (has_jobs_ && TakeJob()) continue;
    expects_kernel = expects_kernel && SpinUntil([&] { return worker.signals != seen; });
    if (!expects_kernel) worker.signals.wait(seen);
  }
}

bool Workers::TakeJob() {
  std::unique_lock lock(mutex_);
  if (queue_.empty()) return false;
  RunNext(*queue_.front(), lock);
  return true;
}

void Workers::RunNext(Jobs& jobs, std::unique_lock<std::mutex>& lock) {
  const int64_t index = jobs.next++;
  if (jobs.next == std::ssize(jobs.failures)) queue_.remove(&jobs);
  has_jobs_ = !queue_.empty();
  ++jobs.running;
  lock.unlock();
  try {
    jobs.job(index);
  } catch (...) {
    jobs.failures[index] = std::current_exception();
  }
  lock.lock();
  if (--jobs.running == 0) job_done_.notify_all();
}

void Workers::RunJobs(int64_t count, const std::function<void(int64_t)>& job) {
  if (count == 0) return;
  const int threads =
      static_cast<int>(std::min<int64_t>({count, DefaultThreadCount(), kMostJobThreads}));
  Jobs jobs{job, std::vector<std::exception_ptr>(count)};
  std::unique_lock lock(mutex_);
  Start(threads - 1);
  queue_.push_back(&jobs);
  has_jobs_ = true;
  for (int index = 0; index < threads - 1; ++index) workers_[index]->Signal();
  while (jobs.next < count) RunNext(jobs, lock);
  job_done_.wait(lock, [&] { return jobs.running == 0; });
  for (const std::exception_ptr& failure : jobs.failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

void RunJobs(int64_t count, const std::function<void(int64_t)>& job) {
  Workers::OfProcess().RunJobs(count, job);
}

}  // namespace crema::cpu
