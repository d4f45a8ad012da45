#include "caffe/internal_thread.hpp"

#include <atomic>
#include <thread>

#include "caffe/util/math_functions.hpp"
#include "compat/mode.h"
#include "core/check.h"

namespace caffe {
namespace detail {

struct RunningThread {
  std::atomic<bool> must_stop = false;
  std::thread thread;
};

namespace {

// This is not a std::exception, so that a user's exception handlers let it pass.
struct Interrupted {};

thread_local const RunningThread* this_thread = nullptr;

}  // namespace

void InterruptionPoint() {
  if (this_thread) {
    if (this_thread->must_stop) throw Interrupted();
  } else if (const std::shared_ptr<ThreadFailure>& failure = ThreadSettings::Current().failure) {
    const std::lock_guard lock(failure->mutex);
    if (failure->thrown) std::rethrow_exception(failure->thrown);
  }
}

}  // namespace detail

bool InternalThread::StartInternalThread() {
  crema::Require(!is_started(), "the thread has been started already");
  detail::ThreadSettings settings = detail::ThreadSettings::Current();
  settings.rng.emplace(caffe_rng_rand());
  settings.gpu_for_blobs = settings.cpu_for_work = nullptr;  // A device serves one thread.
  thread_ = std::make_shared<detail::RunningThread>();
  thread_->thread = std::thread([this, settings, running = thread_.get()] {
    detail::this_thread = running;
    detail::ThreadSettings::Current() = settings;
    try {
      if (detail::WantsUsableGpu()) Caffe::SetDevice(settings.gpu);
      InternalThreadEntry();
    } catch (const detail::Interrupted&) {
    } catch (...) {
      if (!settings.failure) throw;
      const std::lock_guard lock(settings.failure->mutex);
      settings.failure->thrown = std::current_exception();
    }
  });
  return true;
}

bool InternalThread::WaitForInternalThreadToExit() {
  if (thread_) thread_->thread.join();
  thread_.reset();
  if (std::uncaught_exceptions() == 0) detail::InterruptionPoint();
  return true;
}

void InternalThread::StopInternalThread() {
  if (!thread_) return;
  thread_->must_stop = true;
  thread_->thread.join();
  thread_.reset();
}

bool InternalThread::must_stop() { return thread_ && thread_->must_stop; }

}  // namespace caffe
