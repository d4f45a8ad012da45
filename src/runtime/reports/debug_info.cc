#include "runtime/reports/debug_info.h"

#include <glog/logging.h>

#include <cmath>

namespace crema {
namespace {

struct Sums {
  double magnitudes = 0, squares = 0;

  Sums& Add(const std::vector<double>& values) {
    for (const double value : values) {
      magnitudes += std::abs(value);
      squares += value * value;
    }
    return *this;
  }
};

double MeanMagnitude(const std::vector<double>& values) {
  return values.empty() ? 0 : Sums().Add(values).magnitudes / static_cast<double>(values.size());
}

}  // namespace

void LogForwardMagnitudes(const Model& model, LayerRange layers) {
  for (const Node& node : model.graph.nodes) {
    if (!layers.contains(node.layer)) continue;
    for (const int top : node.tops) {
      LOG(INFO) << "    [Forward] Layer " << node.name << ", top blob "
                << model.graph.values[top].name
                << " data: " << MeanMagnitude(model.blobs[top]->GetData());
    }
    for (size_t i = 0; i < node.weights.size(); ++i) {
      LOG(INFO) << "    [Forward] Layer " << node.name << ", param blob " << i
                << " data: " << MeanMagnitude(model.weights[node.weights[i].id].blob->GetData());
    }
  }
}

void LogBackwardMagnitudes(const Model& model, LayerRange layers) {
  for (auto node = model.graph.nodes.rbegin(); node != model.graph.nodes.rend(); ++node) {
    if (!layers.contains(node->layer)) continue;
    for (const auto [id, gradient] : node->bottoms) {
      LOG_IF(INFO, gradient) << "    [Backward] Layer " << node->name << ", bottom blob "
                             << model.graph.values[id].name
                             << " diff: " << MeanMagnitude(model.blobs[id]->GetDiff());
    }
    for (size_t i = 0; i < node->weights.size(); ++i) {
      const auto [id, gradient] = node->weights[i];
      LOG_IF(INFO, gradient) << "    [Backward] Layer " << node->name << ", param blob " << i
                             << " diff: " << MeanMagnitude(model.weights[id].blob->GetDiff());
    }
  }
  Sums data, diff;
  for (const Weight& weight : model.weights) {
    data.Add(weight.blob->GetData());
    diff.Add(weight.blob->GetDiff());
  }
  LOG(INFO) << "    [Backward] All net params (data, diff): L1 norm = (" << data.magnitudes << ", "
            << diff.magnitudes << "); L2 norm = (" << std::sqrt(data.squares) << ", "
            << std::sqrt(diff.squares) << ')';
}

}  // namespace crema
