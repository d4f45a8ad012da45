#pragma once

#include "caffe/common.hpp"

namespace caffe {
namespace detail {
struct RunningThread;

// For a thread that waits. It ends an InternalThread that is being stopped. In a user's layer it
// throws what one of that layer's threads has thrown.
void InterruptionPoint();
}  // namespace detail

// A thread that has its starter's mode, and a seed from its starter's random numbers. A subclass
// stops it in its own destructor, before the members that it uses are gone.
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
