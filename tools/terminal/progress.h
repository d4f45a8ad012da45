#pragma once

#include <glog/logging.h>

#include "tools/terminal/progress_bar.h"
#include "tools/terminal/signals.h"

namespace crema::tools {

// Shows progress through a set of images: as a bar on a terminal, or else as occasional log lines.
class Progress {
 public:
  explicit Progress(int64_t total) : bar_(0, total, 1) { CatchSignals("stop", "stop"); }

  // Throws if a signal has asked to stop, so that unwinding removes a half-written database.
  void Reach(int64_t done) {
    Require(TakeSignalRequest() != SolverObserver::Request::kStop, "interrupted");
    constexpr int64_t kImagesBetweenLines = 10000;
    if (on_terminal_ && bar_.IsDue(done)) bar_.Draw(done, "");
    LOG_IF(INFO, !on_terminal_ && done % kImagesBetweenLines == 0)
        << "Processed " << done << " files.";
  }

 private:
  bool on_terminal_ = IsOnTerminal();
  ProgressBar bar_;
};

}  // namespace crema::tools
