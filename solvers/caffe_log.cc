#include "solvers/caffe_log.h"

#include <glog/logging.h>

namespace crema {
namespace {

void LogScores(const char* net, const std::vector<Score>& scores, bool shows_classes = false) {
  for (size_t i = 0; i < scores.size(); ++i) {
    for (const auto& [label, precision, has_detections] : scores[i].classes) {
      LOG_IF(WARNING, !has_detections) << "Missing true_pos for label: " << label;
      LOG_IF(INFO, has_detections && shows_classes) << "class" << label << ": " << precision;
    }
    LOG(INFO) << "    " << net << " net output #" << i << ": " << scores[i];
  }
}

}  // namespace

CaffeLog::CaffeLog(const Solver& solver) : solver_(solver), last_display_(solver.iteration()) {}

void CaffeLog::OnDisplay(const Display& display) {
  const Clock::time_point now = Clock::now();
  const double seconds =
      std::chrono::duration<double>(now - std::exchange(last_display_time_, now)).count();
  const int iterations = display.iteration - std::exchange(last_display_, display.iteration);
  LOG(INFO) << "Iteration " << display.iteration << " (" << iterations / seconds << " iter/s, "
            << seconds << "s/" << solver_.settings().display()
            << " iters), loss = " << display.loss;
  LogScores("Train", display.scores);
}

void CaffeLog::OnFinalLoss(int iteration, double loss) {
  LOG(INFO) << "Iteration " << iteration << ", loss = " << loss;
}

void CaffeLog::OnRateStep(int iteration, int steps) {
  LOG(INFO) << (solver_.settings().lr_policy() == "plateau" ? "Plateau" : "MultiStep")
            << " Status: Iteration " << iteration << ", step = " << steps;
}

void CaffeLog::OnRate(int iteration, double rate) {
  LOG(INFO) << "Iteration " << iteration << ", lr = " << rate;
}

void CaffeLog::OnTestBegin(int iteration, int net) {
  LOG(INFO) << "Iteration " << iteration << ", Testing net (#" << net << ')';
}

void CaffeLog::OnTestEnd(int /*iteration*/, const Evaluation& result) {
  LOG_IF(INFO, solver_.settings().test_compute_loss()) << "Test loss: " << result.loss;
  LogScores("Test", result.scores, solver_.settings().show_per_class_result());
}

void CaffeLog::OnSnapshot(const std::string& weights_path, const std::string& state_path) {
  const char* format = weights_path.ends_with(".h5") ? "HDF5" : "binary proto";
  LOG(INFO) << "Snapshotting to " << format << " file " << weights_path;
  LOG(INFO) << "Snapshotting solver state to " << format << " file " << state_path;
}

void CaffeLog::OnWeightsSaved(const std::string& what, const std::string& path) {
  LOG(INFO) << "Saved " << what << " to " << path;
}

}  // namespace crema
