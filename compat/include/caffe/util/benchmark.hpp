#pragma once

// Programs count on getting Boost's posix_time from Caffe.
#include <boost/date_time/posix_time/posix_time.hpp>
#include <chrono>

namespace caffe {

// A wall-clock timer. It needs no GPU events, because a net's runs have finished when they return.
class Timer {
 public:
  void Start() {
    if (!running_) start_ = Clock::now();
    running_ = has_run_ = true;
  }
  void Stop() {
    if (running_) elapsed_ = Clock::now() - start_;
    running_ = false;
  }
  bool initted() const { return true; }
  bool running() const { return running_; }
  bool has_run_at_least_once() const { return has_run_; }

  // These stop the timer.
  float Seconds() {
    Stop();
    return elapsed_.count();
  }
  float MilliSeconds() { return 1e3f * Seconds(); }
  float MicroSeconds() { return 1e6f * Seconds(); }

 private:
  using Clock = std::chrono::steady_clock;

  bool running_ = false, has_run_ = false;
  Clock::time_point start_;
  std::chrono::duration<float> elapsed_{0};
};

using CPUTimer = Timer;

}  // namespace caffe
