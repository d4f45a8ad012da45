#pragma once

#include "caffe/common.hpp"

namespace caffe {
namespace detail {
struct RunningThread;

// A thread that waits calls this now and then. In an InternalThread that is being stopped, it ends
// the thread. In a user's layer, it rethrows any exception from that layer's threads.
void InterruptionPoint();
}  // namespace detail

// A thread that inherits the mode of the thread that starts it, and is seeded from that thread's
// random numbers. A subclass must stop the thread in its own destructor, before the members that
// the thread uses are destroyed.
class InternalThread {
 public:
  InternalThread() = default;
  InternalThread(const InternalThread&) = delete;
  InternalThread& operator=(const InternalThread&) = delete;
  virtual ~InternalThread() { StopInternalThread(); }

  // The first two return true, for the layers from before 2016 that check it.
  bool StartInternalThread();
  bool WaitForInternalThreadToExit();
  void StopInternalThread();
  bool is_started() const { return thread_ != nullptr; }

 protected:
  virtual void InternalThreadEntry() {}
  bool must_stop();

 private:
  std::shared_ptr<detail::RunningThread> thread_;
};

}  // namespace caffe
