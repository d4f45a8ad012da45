#include <glog/logging.h>

#include "runtime/evaluation.h"
#include "runtime/weights_file.h"
#include "tools/net_flags.h"

namespace crema::tools {
namespace {

void Test(const Arguments& arguments) {
  const NetDefinition definition = ModelFromFlags(arguments, proto::TEST);
  Require(!FLAGS_weights.empty(), "--weights is missing");
  Require(FLAGS_iterations > 0, "--iterations must be positive");
  Net net(definition, Context::Create(DeviceOptionsFromFlags()), {.backward = false});
  LogShapes(net);
  std::string unloaded;
  for (const std::string& layer : LoadWeights(FLAGS_weights, net)) unloaded += ' ' + Quoted(layer);
  Require(unloaded.empty(), FLAGS_weights, ": has no weights for these layers:", unloaded);

  LOG(INFO) << "Running for " << FLAGS_iterations << " iterations.";
  const Evaluation result = Evaluate(net, FLAGS_iterations, [](int batch, const auto& scores) {
    for (const Score& score : scores) {
      LOG(INFO) << "Batch " << batch << ", " << score.name << " = " << score.value;
    }
    return true;
  });
  LOG(INFO) << "Loss: " << result.loss;
  for (const Score& score : result.scores) LOG(INFO) << score;
}

}  // namespace

Command TestCommand() {
  return {"test",
          "Averages a trained net's outputs over some batches.",
          "--model=FILE --weights=FILE [FLAGS]",
          "--model=net.prototxt --weights=net_iter_5000.caffemodel --iterations=100",
          WithNetFlags({"model", "weights", "iterations"}),
          Test};
}

}  // namespace crema::tools
