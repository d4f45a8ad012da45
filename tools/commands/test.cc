#include <gflags/gflags.h>
#include <glog/logging.h>

#include <iostream>

#include "io/class_names.h"
#include "runtime/reports/average_precision.h"
#include "runtime/reports/confusion.h"
#include "runtime/reports/evaluation.h"
#include "runtime/weights/weights_file.h"
#include "tools/net_flags.h"

DECLARE_string(labels);
DEFINE_bool(confusion, false, "prints a classifier's confusion matrix");
DEFINE_string(ap_version, "Integral", "a detector's mAP: 11point, MaxIntegral or Integral");

namespace crema::tools {
namespace {

void Test(const Arguments& arguments) {
  const NetDefinition definition = ModelFromFlags(arguments, proto::TEST);
  Require(!FLAGS_weights.empty(), "--weights is missing");
  Require(FLAGS_iterations >= 0, "--iterations must not be negative");
  const Context context = Context::Create(DeviceOptionsFromFlags());
  std::optional<Confusion> confusion;
  std::vector<std::string> names, keep;
  if (FLAGS_confusion) {
    // The model is built in full, because an outline would not report missing data.
    keep = confusion.emplace(Model::Build(definition, context, {.backward = false})).blobs();
    if (!FLAGS_labels.empty()) names = ReadClassNames(FLAGS_labels, confusion->classes());
  }
  const auto net = LoadNet(definition, FLAGS_weights, context, keep);
  LogShapes(*net);

  const std::vector<std::string> pooled = EvaluatedDetections(*net);
  DetectionTally detections(pooled, ParseApVersion(FLAGS_ap_version, "--ap_version"));
  const auto watch = [&](int batch, const std::vector<Score>& scores) {
    for (const Score& score : scores) {
      LOG_IF(INFO, std::ranges::count(pooled, score.name) == 0)
          << "Batch " << batch << ", " << score.name << " = " << score.value;
    }
    detections.Add(scores);
    if (confusion) confusion->Add(*net);
    return true;
  };
  if (FLAGS_iterations > 0) {
    WarnUnlessWholeEpochs(*net, FLAGS_iterations, "--iterations");
    LOG(INFO) << "Running for " << FLAGS_iterations << " iterations.";
  }
  Evaluation result = FLAGS_iterations > 0 ? Evaluate(*net, FLAGS_iterations, watch)
                                           : EvaluateOneEpoch(*net, watch);
  detections.Summarize(result);
  LOG(INFO) << "Loss: " << result.loss;
  for (const Score& score : result.scores) {
    for (const ClassPrecision& each : score.classes)
      LOG(INFO) << "class" << each.label << ": " << each.precision;
    LOG(INFO) << score;
  }
  if (confusion) confusion->Print(names, std::cout);
}

}  // namespace

Command TestCommand() {
  return {"test",
          "Averages a trained net's outputs over some batches.",
          "--model=FILE --weights=FILE [FLAGS]",
          "--model=net.prototxt --weights=net_iter_5000.caffemodel --iterations=0",
          WithNetFlags({"model", "weights", "iterations", "confusion", "labels", "ap_version"}),
          Test};
}

}  // namespace crema::tools
