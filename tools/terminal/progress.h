#pragma once

#include <glog/logging.h>

#include "tools/terminal/progress_bar.h"
#include "tools/terminal/signals.h"

namespace crema::tools {

// How far a pass over some images has come: a bar on a terminal, and else a line now and then.
class Progress {
 public:
  explicit Progress(int64_t total) : bar_(0, total, 1) { CatchSignals("stop", "stop"); }

  // Throws after a signal, so that a database half written is removed.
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
