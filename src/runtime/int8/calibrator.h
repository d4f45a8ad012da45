#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/int8/calibration.h"
#include "runtime/int8/histogram.h"
#include "runtime/net.h"

namespace crema {

struct CalibrationJob {
  int batches;
  // Readies the net for one batch. A batch is asked for several times, and must be the same each.
  std::function<void(int batch)> feed;
  RangeMethod method;
  double tolerance;  // Of each output's error.
  // Told how many of a phase's runs are done.
  std::function<void(const std::string& phase, int64_t done, int64_t total)> progress;
};

// Every error is ‖int8 - float32‖ / ‖float32‖, on the first batches.
struct CalibrationReport {
  struct Layer {
    std::string name;
    bool is_int8;
    std::optional<double> error;  // Of its step's top, with all that earlier layers pass on.
    // The outputs' largest error if it alone runs in int8. It is measured only where needed.
    std::optional<double> sensitivity;
  };
  struct Output {
    std::string name;
    double error;
  };

  Calibration calibration;
  std::vector<Layer> layers;
  std::vector<Output> outputs;
};

// Finds each blob's range, and then keeps the most sensitive layers in float32 until the outputs
// meet the tolerance. The net is a float32 one on the CPU, and is of no further use.
CalibrationReport Calibrate(Net& net, const CalibrationJob& job);

}  // namespace crema
