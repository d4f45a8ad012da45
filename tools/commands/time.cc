#include <gflags/gflags.h>
#include <glog/logging.h>

#include <chrono>
#include <iomanip>
#include <map>

#include "tools/net_flags.h"

namespace crema::tools {
namespace {

using Clock = std::chrono::steady_clock;

struct StepTimes {
  double forward = 0, backward = 0;  // Mean milliseconds.
};

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// Each step is charged the time since the one before it ended.
std::map<const Node*, StepTimes> TimeSteps(Net& net, bool training) {
  Device& device = *net.context().device;
  std::map<const Node*, StepTimes> times;
  Clock::time_point start;
  const auto charging = [&](double StepTimes::*direction) -> Plan::AfterStep {
    device.Synchronize();
    start = Clock::now();
    return [&, direction](const Plan::Step& step) {
      device.Synchronize();
      times[&step.node].*direction += MillisecondsSince(start) / FLAGS_iterations;
      start = Clock::now();
    };
  };
  PlanSequence& plans = net.plans();
  for (int iteration = 0; iteration < FLAGS_iterations; ++iteration) {
    // Training changes the weights at every step, so it pays for packing them every time.
    for (const Weight& weight : net.model().weights) {
      if (training) weight.blob->data().WriteDevice();
    }
    net.Stage();
    plans.Forward({}, charging(&StepTimes::forward));
    if (!training) continue;
    plans.StageBackward();
    plans.Backward(/*loss_scale=*/nullptr, {}, charging(&StepTimes::backward));
  }
  plans.CheckFaults();
  return times;
}

// Names the step's method, and gives its GFLOP/s as if it had used the direct method. `products` is
// how many times the run does the forward run's multiply-adds.
std::string Remarks(const Operation& operation, int products, double milliseconds) {
  std::string remarks = operation.method().empty() ? "" : "  " + operation.method();
  if (const int64_t work = 2 * products * operation.multiply_adds(); work > 0) {
    remarks += Text("  ", std::llround(static_cast<double>(work) / milliseconds / 1e6), " GFLOP/s");
  }
  return remarks;
}

void Time(const Arguments& arguments) {
  const DeviceOptions device = DeviceOptionsFromFlags();
  const proto::Phase phase =
      PhaseFromFlags(device.precision == Precision::kInt8 ? proto::TEST : proto::TRAIN);
  Require(FLAGS_iterations > 0, "--iterations must be positive");
  const bool training = phase == proto::TRAIN;
  const NetDefinition definition = ModelFromFlags(arguments, phase);
  Net net(definition, Context::Create(device), {.backward = training});
  // The net's weights come from its fillers, so they are not the ones that were calibrated.
  if (const auto& int8 = net.context().int8)
    net.UseCalibration(int8->calibrations[0], Int8Use::kWhereFaster);
  LogShapes(net);
  LOG(INFO) << "Initial loss: " << net.Forward();
  if (training) net.Backward();

  LOG(INFO) << "*** Benchmark begins ***";
  LOG(INFO) << "Testing for " << FLAGS_iterations << " iterations.";
  const Clock::time_point start = Clock::now();
  std::map<const Node*, StepTimes> times = TimeSteps(net, training);
  const double total = MillisecondsSince(start);

  LOG(INFO) << "Average time per layer: ";
  StepTimes sum;
  for (const Plan::Step* step : net.plans().steps()) {
    const Node& node = step->node;
    const auto [forward, backward] = times[&node];
    const int gradients = node.weights.empty() || node.bottoms.empty()
                              ? 0
                              : node.weights[0].gradient + node.bottoms[0].gradient;
    LOG(INFO) << std::setw(10) << std::setfill(' ') << node.name << "\tforward: " << forward
              << " ms." << Remarks(*step->operation, 1, forward);
    LOG(INFO) << std::setw(10) << std::setfill(' ') << node.name << "\tbackward: " << backward
              << " ms." << (node.backward() ? Remarks(*step->operation, gradients, backward) : "");
    sum = {sum.forward + forward, sum.backward + backward};
  }
  LOG(INFO) << "Average Forward pass: " << sum.forward << " ms.";
  LOG(INFO) << "Average Backward pass: " << sum.backward << " ms.";
  LOG(INFO) << "Average Forward-Backward: " << total / FLAGS_iterations << " ms.";
  LOG(INFO) << "Total Time: " << total << " ms.";
  LOG(INFO) << "Peak memory: " << net.context().device->peak_bytes() << " bytes.";
  LOG(INFO) << "*** Benchmark ends ***";
}

}  // namespace

Command TimeCommand() {
  return {"time",
          "Times each step of a net, forward and backward.",
          "--model=FILE [FLAGS]",
          "--model=models/fashion_mnist/train_val.prototxt --iterations=20",
          WithNetFlags({"model", "phase", "iterations"}),
          Time};
}

}  // namespace crema::tools
