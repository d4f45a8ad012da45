#include <glog/logging.h>

#include <algorithm>
#include <set>

#include "core/suggest.h"
#include "io/proto/definitions.h"
#include "runtime/simplify/simplify.h"
#include "runtime/weights/weights_file.h"

namespace crema::simplify {
namespace {

// If the net's only data layers are for the TRAIN phase, selects them in every phase, so that the
// net has an input.
void SelectLoneTrainingData(proto::NetParameter& net) {
  proto::NetState training = net.state();
  training.set_phase(proto::TRAIN);
  for (const proto::LayerParameter& layer : net.layer()) {
    if (layer.bottom().empty() && IsSelected(layer, net.state())) return;
  }
  for (proto::LayerParameter& layer : *net.mutable_layer()) {
    if (!layer.bottom().empty() || !IsSelected(layer, training)) continue;
    layer.clear_include();
    layer.clear_exclude();
  }
}

// Replaces each SoftmaxWithLoss by a Softmax, unless the net has one of the same scores. Its top is
// called "prob", as in Caffe's own deploy files.
void PredictInPlaceOfLosses(proto::NetParameter& net) {
  std::set<std::string> taken, predicted;
  for (const proto::LayerParameter& layer : net.layer()) {
    if (!IsSelected(layer, net.state())) continue;
    taken.insert(layer.name());
    taken.insert(layer.top().begin(), layer.top().end());
    if (layer.type() == "Softmax") predicted.insert(layer.bottom().begin(), layer.bottom().end());
  }
  for (auto loss = net.mutable_layer()->rbegin(); loss != net.mutable_layer()->rend(); ++loss) {
    if (loss->type() != "SoftmaxWithLoss" || loss->bottom().empty() ||
        !IsSelected(*loss, net.state()) || !predicted.insert(loss->bottom(0)).second)
      continue;
    std::string name = "prob";
    for (int number = 2; !taken.insert(name).second; ++number) name = Text("prob_", number);
    proto::LayerParameter softmax;
    softmax.set_name(name);
    softmax.set_type("Softmax");
    softmax.add_bottom(loss->bottom(0));
    softmax.add_top(name);
    if (loss->has_softmax_param()) *softmax.mutable_softmax_param() = loss->softmax_param();
    *loss = softmax;
  }
}

// Cuts a net down to the layers that its outputs need. It works on an outline, so it needs no data.
class Deployment {
 public:
  Deployment(const NetDefinition& definition, const Ends& ends)
      : definition_(definition),
        ends_(ends),
        outline_(Model::Outline(definition, {.backward = false, .warns = false})),
        values_(outline_.graph.values),
        is_needed_(values_.size()) {
    definition.origin.WithErrorContext("", [&] { ChooseOutputs(); });
    for (auto node = outline_.graph.nodes.rbegin(); node != outline_.graph.nodes.rend(); ++node) {
      if (!IsNeeded(*node)) continue;
      for (const Operand& bottom : node->bottoms) is_needed_[bottom.id] = true;
    }
  }

  const std::vector<std::string>& outputs() const { return outputs_; }

  NetDefinition Definition() const {
    std::vector<std::string> inputs;
    for (const Node& node : outline_.graph.nodes) {
      for (const int top : node.tops) {
        if (IsSource(node) && is_needed_[top]) inputs.push_back(values_[top].name);
      }
    }
    ends_.RequireInputsAmong(inputs);

    NetDefinition deploy{.origin = {definition_.origin.file}};
    deploy.message.set_name(outline_.name);
    for (const Node& node : outline_.graph.nodes) {
      const ModelLayer& layer = outline_.layers[node.layer];
      const auto add = [&](const proto::LayerParameter& settings) {
        *deploy.message.add_layer() = settings;
        deploy.origin.children.emplace_back(layer.origin).field = "layer";
      };
      if (!IsSource(node) && IsNeeded(node)) add(WithoutTraining(*layer.settings));
      for (const int top : node.tops) {
        if (IsSource(node) && is_needed_[top])
          add(layer.WithErrorContext([&] { return InputFor(layer, top); }));
      }
    }
    return deploy;
  }

 private:
  bool IsNeeded(const Node& node) const {
    return std::ranges::any_of(node.tops, [&](int top) -> bool { return is_needed_[top]; });
  }

  // Whether an Input layer replaces this one. DummyData stays as a constant, unless --input_shape
  // names one of its tops.
  bool IsSource(const Node& node) const {
    const ModelLayer& layer = outline_.layers[node.layer];
    const std::string& type = layer.settings->type();
    const auto is_given = [&](int top) { return ends_.input_shapes.contains(values_[top].name); };
    return node.bottoms.empty() &&
           (!layer.is_known || layer.source() || type == "Input" || type == "MemoryData" ||
            type == "Python" || std::ranges::any_of(node.tops, is_given));
  }

  // Chooses the blobs that no layer reads, except for labels and what is computed from labels
  // alone.
  void ChooseOutputs() {
    std::vector<bool> is_of_labels(values_.size());
    std::map<int, std::set<int>> predictions;  // What each blob compares with labels.
    std::map<std::string, int> latest;
    for (const Node& node : outline_.graph.nodes) {
      const auto of_labels = [&](const Operand& bottom) -> bool { return is_of_labels[bottom.id]; };
      const bool is_data =
          IsSource(node) && outline_.layers[node.layer].settings->type() != "Input";
      const bool is_loss = std::ranges::any_of(outline_.layers[node.layer].settings->loss_weight(),
                                               [](float weight) { return weight != 0; });
      bool needs_labels = false;
      std::set<int> compared;
      for (const Operand& bottom : node.bottoms) {
        const auto earlier = predictions.find(bottom.id);
        needs_labels |= of_labels(bottom) || earlier != predictions.end();
        if (earlier != predictions.end()) {
          compared.insert(earlier->second.begin(), earlier->second.end());
        } else if (!of_labels(bottom)) {
          compared.insert(bottom.id);
        }
      }
      for (const int top : node.tops) {
        is_of_labels[top] = node.bottoms.empty() ? is_data && top != node.tops[0]
                                                 : std::ranges::all_of(node.bottoms, of_labels);
        latest[values_[top].name] = top;
        if (needs_labels) predictions[top] = compared;
        if (!values_[top].is_output || is_of_labels[top] || node.bottoms.empty()) continue;
        // Any layer with a loss_weight is a loss. The blobs that it compares with labels become
        // outputs in its place.
        for (const int id : is_loss&& needs_labels ? compared : std::set<int>{top}) {
          if (std::ranges::count(outputs_, values_[id].name) == 0)
            outputs_.push_back(values_[id].name);
        }
      }
    }
    if (!ends_.outputs.empty()) outputs_ = ends_.outputs;
    Require(!outputs_.empty(), "the net has no outputs; --outputs names some");
    for (const std::string& name : outputs_) {
      Require(latest.contains(name), "--outputs: the net has no blob ", Quoted(name));
      is_needed_[latest[name]] = true;
    }
  }

  proto::LayerParameter InputFor(const ModelLayer& layer, int top) const {
    const Value& value = values_[top];
    std::optional<Shape> shape = ends_.ShapeOf(value.name);
    if (!shape) {
      Require(value.is_known, "the shape of ", Quoted(value.name),
              " is unknown without its data; --input_shape gives it");
      const bool keeps_batch = layer.settings->type() == "Input" || value.shape.num_axes() == 0;
      shape = keeps_batch ? value.shape : value.shape.With(0, 1);
    }
    proto::TransformationParameter transform = layer.settings->transform_param();
    transform.clear_mirror();
    LOG_IF(WARNING, transform.ByteSizeLong() > 0)
        << "whoever fills " << Quoted(value.name)
        << " must do what the data layer did: " << transform.ShortDebugString();
    proto::LayerParameter input;
    input.set_name(value.name);
    input.set_type("Input");
    input.add_top(value.name);
    input.mutable_input_param()->add_shape()->mutable_dim()->Add(shape->begin(), shape->end());
    return input;
  }

  // Removes the fields that matter only in training. `param` stays until the weights are loaded,
  // because shared weights may be stored only under their owner, and because a Normalize with no
  // `param` is another fork's layer.
  static proto::LayerParameter WithoutTraining(proto::LayerParameter layer) {
    layer.clear_include();
    layer.clear_exclude();
    layer.clear_loss_weight();
    layer.clear_propagate_down();
    const auto clear_fillers = [](auto& block) {
      block.clear_weight_filler();
      block.clear_bias_filler();
    };
    if (layer.has_convolution_param()) clear_fillers(*layer.mutable_convolution_param());
    if (layer.has_inner_product_param()) clear_fillers(*layer.mutable_inner_product_param());
    return layer;
  }

  const NetDefinition& definition_;
  const Ends& ends_;
  Model outline_;
  const std::vector<Value>& values_;
  std::vector<bool> is_needed_;
  std::vector<std::string> outputs_;
};

std::vector<Array> WeightsOf(const Model& model, const Node& node) {
  const ModelLayer& layer = model.layers[node.layer];
  std::vector<Array> arrays;
  for (size_t i = 0; i < node.weights.size(); ++i) {
    const Blob& blob = *model.weights[node.weights[i].id].blob;
    const auto* first = static_cast<const float*>(blob.data().ReadHost());
    arrays.push_back(Array::Of(layer.weight_shapes[i], {first, first + blob.count()}));
  }
  if (const std::optional<double> factor = layer.factor())
    arrays.push_back(Array::Filled({}, *factor));
  return arrays;
}

}  // namespace

std::optional<Shape> Ends::ShapeOf(const std::string& input) const {
  const auto found =
      input_shapes.contains(input) ? input_shapes.find(input) : input_shapes.find("");
  return found == input_shapes.end() ? std::nullopt : std::optional(found->second);
}

void Ends::RequireInputsAmong(const std::vector<std::string>& inputs) const {
  for (const auto& [name, shape] : input_shapes) {
    Require(!name.empty() || inputs.size() == 1, "--input_shape needs NAME=, since the net has ",
            inputs.size(), " inputs");
    Require(name.empty() || std::ranges::count(inputs, name) > 0,
            "--input_shape: the net has no input ", Quoted(name), Suggestion(name, inputs));
  }
}

Draft DeployDraft(NetDefinition definition, const std::string& weights_path, const Ends& ends) {
  std::optional<StoredWeights> weights;
  if (!weights_path.empty()) weights.emplace(StoredWeights::Read(weights_path)).Fit(definition);
  definition.message.mutable_state()->set_phase(proto::RUN);
  definition.origin.WithErrorContext("", [&] {
    SelectLoneTrainingData(definition.message);
    PredictInPlaceOfLosses(definition.message);
  });
  const Deployment deployment(definition, ends);
  const Context context = Context::Create({.threads = 1});
  Model model = Model::Build(deployment.Definition(), context, {.backward = false, .fills = false});
  Require(weights || model.weights.empty(), "--weights is missing");
  if (weights) weights->LoadAllInto(model, context);

  Draft draft(model.name);
  std::map<std::string, int> latest;
  for (const Node& node : model.graph.nodes) {
    proto::LayerParameter settings = *model.layers[node.layer].settings;
    if (settings.type() != "Normalize") settings.clear_param();
    DraftLayer layer{.name = node.name, .tops = Blobs(settings.top_size())};
    layer.weights = WeightsOf(model, node);
    for (const std::string& bottom : settings.bottom()) layer.bottoms.push_back(latest.at(bottom));
    const Blobs tops =
        model.layers[node.layer].WithErrorContext([&] { return draft.AddLike(layer, settings); });
    for (int i = 0; i < settings.top_size(); ++i) {
      draft.blobs[tops[i]].name = settings.top(i);
      latest[settings.top(i)] = tops[i];
    }
  }
  for (const std::string& name : deployment.outputs())
    draft.outputs.push_back({name, latest.at(name)});
  return draft;
}

}  // namespace crema::simplify
