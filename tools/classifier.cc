#include "tools/classifier.h"

#include <glog/logging.h>

#include <cmath>
#include <set>

#include "runtime/weights/weights_file.h"

namespace crema::tools {
namespace {

// Throws unless the blob has one score for each class, which rules out detectors and segmenters.
void RequireClassScores(const Model& model, const std::string& scores, const Shape& shape) {
  constexpr std::string_view kAdvice = "; `crema run` stores the outputs of any net";
  std::set<std::string> sources = {scores};
  for (auto node = model.graph.nodes.rbegin(); node != model.graph.nodes.rend(); ++node) {
    const auto is_source = [&](int id) { return sources.contains(model.graph.values[id].name); };
    if (std::ranges::none_of(node->tops, is_source)) continue;
    model.layers[node->layer].WithErrorContext([&] {
      Require(!node->traits.chooses_shapes,
              "gives a row for each thing that it finds, and not a score for each class", kAdvice);
      Require(std::ranges::count_if(shape, [](int64_t size) { return size > 1; }) <= 1, "gives ",
              shape, " for an image, and not one score for each class", kAdvice);
    });
    for (const Operand& bottom : node->bottoms) sources.insert(model.graph.values[bottom.id].name);
  }
}

}  // namespace

const proto::LayerParameter* LastSoftmaxLoss(const NetDefinition& definition) {
  const proto::LayerParameter* last = nullptr;
  for (const proto::LayerParameter& layer : definition.message.layer()) {
    if (layer.type() == "SoftmaxWithLoss" && !layer.bottom().empty() &&
        IsSelected(layer, definition.message.state()))
      last = &layer;
  }
  return last;
}

int ScoresOf(const Model& model) {
  const std::vector<Value>& values = model.graph.values;
  int scores = -1;
  for (const Node& node : model.graph.nodes) {
    if (model.layers[node.layer].layer->purpose() == Purpose::kGivesProbabilities &&
        !node.tops.empty() && values[node.tops[0]].is_output)
      scores = node.tops[0];
  }
  if (scores >= 0) return scores;
  LOG_IF(WARNING, std::ranges::count_if(values, &Value::is_output) > 1)
      << "the net has several outputs and none is a Softmax, so the last, "
      << Quoted(values.back().name) << ", is taken as the scores";
  return static_cast<int>(values.size()) - 1;
}

Classifier::Classifier(NetDefinition definition, const std::string& weights, const Context& context,
                       ImageInput::Preprocessing given)
    : input_(definition, std::move(given)) {
  ChooseScores(definition);
  net_ = LoadNet(definition, weights, context, {scores_});
  input_.Attach(*net_, definition.origin);
  RequireClassScores(net_->model(), scores_, net_->blob(scores_).shape());
}

// The scores are the bottom of the last softmax loss or, if there is none, an output of the net.
void Classifier::ChooseScores(const NetDefinition& definition) {
  if (const proto::LayerParameter* loss = LastSoftmaxLoss(definition)) {
    scores_ = loss->bottom(0);
    adds_softmax_ = true;
    return;
  }
  const Model outline = Model::Outline(definition, {.backward = false});
  Require(!outline.graph.values.empty(), definition.origin.file, ": has no blobs");
  scores_ = outline.graph.values[ScoresOf(outline)].name;
}

std::vector<double> Classifier::Scores(const std::string& image_path) {
  input_.Set(*net_, image_path);
  net_->Forward();
  Require(net_->blob(scores_).IsFinite(), image_path, ": its scores are not finite");
  std::vector<double> scores = net_->blob(scores_).GetData();
  if (!adds_softmax_) return scores;
  const double largest = std::ranges::max(scores);
  double sum = 0;
  for (double& score : scores) sum += score = std::exp(score - largest);
  for (double& score : scores) score /= sum;
  return scores;
}

}  // namespace crema::tools
