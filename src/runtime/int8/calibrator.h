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
  // Readies the net for one batch. A batch is requested several times, and must not change.
  std::function<void(int batch)> feed;
  RangeMethod method;
  double tolerance;  // The largest relative error that an output may have.
  // Called with the number of a phase's runs that are done.
  std::function<void(const std::string& phase, int64_t done, int64_t total)> progress;
};

// Every error is ‖int8 - float32‖ / ‖float32‖, on the first batches.
struct CalibrationReport {
  struct Layer {
    std::string name;
    bool is_int8;
    // The error of the layer's step's top, including what earlier layers pass on.
    std::optional<double> error;
    // The outputs' largest error with only this layer in int8. It is measured only if the net
    // misses the tolerance with all layers in int8.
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
// meet the tolerance. The net must be a float32 one on the CPU, and cannot be used afterwards.
CalibrationReport Calibrate(Net& net, const CalibrationJob& job);

}  // namespace crema
