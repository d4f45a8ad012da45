// Builds a Model from a net's definition: it makes the layers, connects them by their blobs' names,
// infers their shapes, and decides which gradients a backward run needs.
#include <glog/logging.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/suggest.h"
#include "graph/layer_registry.h"
#include "graph/passes/mixed_labels.h"
#include "graph/passes/passes.h"
#include "io/proto/definitions.h"
#include "runtime/model.h"
#include "runtime/reports/gaps.h"
#include "runtime/weights/weight_table.h"

namespace crema {
namespace {

class ModelBuilder {
 public:
  ModelBuilder(const NetDefinition& definition, const Context& context, const NetOptions& options,
               bool outline)
      : definition_(definition),
        context_(context),
        options_(options),
        outline_(outline),
        weights_(context, model_.weights, options.lender, options.fills && !outline) {}

  Model Build() && {
    const proto::NetParameter& net = definition_.message;
    model_.name = net.name();
    may_be_empty_ = model_.follows_caffe = options_.follows_caffe;
    const std::vector<const Origin*> origins = definition_.origin.Entries("layer");
    for (int i = 0; i < net.layer_size(); ++i) {
      const Origin& origin = i < std::ssize(origins) ? *origins[i] : definition_.origin;
      origin.WithErrorContext(LayerSubject(net.layer(i).name()), [&] {
        if (IsSelected(net.layer(i), net.state())) AddLayer(net.layer(i), origin);
      });
    }
    definition_.origin.WithErrorContext("", [&] {
      Require(!model_.layers.empty(), "the net has no layers in the ",
              proto::Phase_Name(net.state().phase()), " phase");
      Require(!context_.int8 || net.state().phase() != proto::TRAIN,
              "int8 is only for inference, but this net is in the TRAIN phase");
      model_.keeps_all = options_.keep_all || net.debug_info();
      Expose();
    });
    if (options_.backward && !context_.int8) {
      MarkPossibleGradients(net.force_backward());
      DropUnusedGradients(net.force_backward());
    }
    KeepTies(model_.graph, context_.keep_ties);
    if (!outline_) InitializeInputs();
    for (const Value& value : model_.graph.values) model_.FillLossWeight(value);
    return std::move(model_);
  }

 private:
  void AddLayer(const proto::LayerParameter& settings, const Origin& origin) {
    const proto::Phase phase =
        settings.has_phase() ? settings.phase() : definition_.message.state().phase();
    // A model that borrows weights does not repeat the warnings that its lender has given.
    const LayerConfig config(settings, phase == proto::TRAIN, origin,
                             options_.warns && !options_.lender, &context_);
    const std::shared_ptr<Layer> layer = Create(config, origin);
    if (IsLeftOutOfRun(settings, layer.get())) return;
    RequireField(settings.propagate_down().empty() ||
                     settings.propagate_down_size() == settings.bottom_size(),
                 "propagate_down", "must be given once for each bottom");

    Node node{settings.name(), static_cast<int>(model_.layers.size()), layer};
    for (const std::string& name : settings.bottom()) {
      node.bottoms.push_back({Find(name, "bottom")});
      Value& value = model_.graph.values[node.bottoms.back().id];
      value.is_output = false;
      value.last_reader = node.layer;
    }
    if (layer) mixed_labels_.AddBottoms(*layer, node, model_.graph);
    bool is_known = layer && std::ranges::all_of(node.bottoms, [&](const Operand& bottom) {
                      return model_.graph.values[bottom.id].is_known;
                    });
    const int tops = std::max(
        {settings.top_size(), settings.loss_weight_size(), int{layer && layer->needs_labels()}});
    Signature signature{std::vector<Shape>(tops)};
    std::vector<Shape> bottoms;
    if (is_known) {
      bottoms = model_.BottomShapes(node, may_be_empty_);
      is_known = Attempt(config, origin, [&] { signature = layer->Infer(bottoms); });
    }
    if (is_known) {
      for (WeightSpec& weight : signature.weights) weight.filler.ResolveFile(origin.file);
      node.traits = layer->traits(bottoms);
      may_be_empty_ |= node.traits.may_grow;
      for (const int id : weights_.Add(node, settings, signature.weights))
        node.weights.push_back({id});
    }
    AddTops(settings, signature.tops, node);
    for (const int top : node.tops) model_.graph.values[top].is_known = is_known;
    if (is_known) mixed_labels_.Follow(*layer, node, model_.graph);
    model_.graph.nodes.push_back(std::move(node));

    auto kept = std::make_shared<proto::LayerParameter>(settings);
    kept->clear_blobs();
    ModelLayer& added = model_.layers.emplace_back(
        ModelLayer{settings.name(), kept, origin, layer, {}, signature.multiply_adds, is_known});
    if (layer && layer->takes_stored_factor()) {
      added.stored_factor = options_.lender
                                ? options_.lender->layers[model_.layers.size() - 1].stored_factor
                                : std::make_shared<std::optional<double>>();
    }
    for (const Shape& shape : signature.carried)
      added.carried.push_back(
          std::make_shared<Blob>(context_.device, shape, RealOf(context_.dtype)));
    for (const WeightSpec& weight : signature.weights) added.weight_shapes.push_back(weight.shape);
  }

  // Runs `body`, and returns whether it succeeded. Only an outline survives a failure, and only if
  // the layer needed a file or a module, which may be missing. Any other failure is thrown.
  bool Attempt(const LayerConfig& config, const Origin& origin, const auto& body) const {
    try {
      body();
      return true;
    } catch (const std::exception& error) {
      if (!outline_ || !config.has_outside_need()) throw;
      LOG(WARNING) << origin.Where() << ": " << LayerSubject(config.name())
                   << "its shapes are unknown: " << error.what();
      return false;
    }
  }

  // Makes the layer. In an outline, returns null if crema lacks the layer or cannot make it.
  std::shared_ptr<Layer> Create(const LayerConfig& config, const Origin& origin) const {
    if (outline_ && HasGap(definition_, config.message(), origin)) return nullptr;
    std::shared_ptr<Layer> layer;
    Attempt(config, origin, [&] {
      if (options_.make_layer) layer = options_.make_layer(config);
      if (!layer) layer = LayerRegistry::Create(config.message().type(), config);
      config.WarnOfUnreadSettings();
    });
    return layer;
  }

  // The RUN phase leaves out the layers that need labels, and every layer that depends on one.
  bool IsLeftOutOfRun(const proto::LayerParameter& settings, const Layer* layer) {
    if (definition_.message.state().phase() != proto::RUN) return false;
    const auto is_left_out = [&](const std::string& name) { return left_out_.contains(name); };
    const bool needs_labels = layer && layer->needs_labels();
    if (!needs_labels && std::ranges::none_of(settings.bottom(), is_left_out)) return false;
    left_out_.insert(settings.top().begin(), settings.top().end());
    return true;
  }

  // Returns the value that a blob's name stands for. An unknown name is an error in `field`.
  int Find(const std::string& name, std::string_view field) const {
    if (const auto found = latest_.find(name); found != latest_.end()) return found->second;
    std::vector<std::string> names;
    names.reserve(latest_.size());
    for (const auto& [known, id] : latest_) names.push_back(known);
    FailField(field, Quoted(name), " is not the top of an earlier layer", Suggestion(name, names));
  }

  // Adds a value for each shape. There may be more shapes than named tops, because a prototxt need
  // not name a loss's top.
  void AddTops(const proto::LayerParameter& settings, const std::vector<Shape>& shapes,
               Node& node) {
    RequireField(
        settings.loss_weight().empty() || settings.loss_weight_size() == std::ssize(shapes),
        "loss_weight", "must be given once for each top");
    const int first = static_cast<int>(model_.graph.values.size());
    for (int i = 0; i < std::ssize(shapes); ++i) {
      Value value{.source = first + i, .shape = shapes[i]};
      value.loss_weight = !settings.loss_weight().empty() ? settings.loss_weight(i)
                                                          : float(node.traits.is_loss && i == 0);
      if (i < settings.top_size()) {
        value.name = settings.top(i);
        value.is_output = true;
        const auto [entry, is_new] = latest_.try_emplace(value.name, value.source);
        const bool in_place = std::ranges::count(node.bottoms, entry->second, &Operand::id) > 0;
        RequireField(is_new || in_place, "top", Quoted(value.name),
                     " is written twice; only a layer that reads a blob may reuse its name");
        entry->second = value.source;
      }
      value.exposed = node.traits.is_input || value.loss_weight != 0;
      node.tops.push_back(value.source);
      model_.graph.values.push_back(std::move(value));
    }
  }

  // Gives a blob to each value that the caller can read: the inputs, outputs and losses, and those
  // that the options keep.
  void Expose() {
    std::vector<Value>& values = model_.graph.values;
    model_.blobs.resize(values.size());
    for (const std::string& name : options_.keep) model_.Expose(Find(name, "keep"), context_);
    for (const Value& value : values) {
      if (model_.keeps_all || value.exposed || value.is_output)
        model_.Expose(value.source, context_);
    }
  }

  void InitializeInputs() const {
    for (const Node& node : model_.graph.nodes) {
      if (!node.traits.is_input) continue;
      const ModelLayer& declared = model_.layers[node.layer];
      declared.WithErrorContext([&] {
        for (size_t i = 0; i < node.tops.size(); ++i) {
          Blob& blob = *model_.blobs[node.tops[i]];
          declared.layer->InitializeTop(*context_.device, i,
                                        {blob.data().WriteDevice(), blob.shape(), blob.dtype()});
        }
      });
    }
  }

  // The first of two sweeps that choose the gradients. Going from the inputs, it marks a gradient
  // if it can reach a weight that learns, or if propagate_down or force_backward asks for it.
  void MarkPossibleGradients(bool forced) {
    std::vector<bool> reaches_weights(model_.graph.values.size());
    for (Node& node : model_.graph.nodes) {
      const auto& propagate_down = model_.layers[node.layer].settings->propagate_down();
      bool is_of_use = false;
      for (int i = 0; i < std::ssize(node.bottoms); ++i) {
        const bool wanted =
            i < propagate_down.size() ? propagate_down[i] : reaches_weights[node.bottoms[i].id];
        const bool is_forced = forced && std::ranges::count(node.traits.unforced_bottoms, i) == 0;
        node.bottoms[i].gradient = i < node.traits.differentiable_bottoms && (is_forced || wanted);
        is_of_use |= node.bottoms[i].gradient && wanted;
      }
      for (Operand& operand : node.weights) {
        const Weight& weight = model_.weights[operand.id];
        operand.gradient = weight.learned && (forced || weight.lr_mult != 0);
        is_of_use |= weight.learned && weight.lr_mult != 0;
      }
      node.is_forced = forced && node.traits.may_grow && !node.tops.empty();
      for (const int top : node.tops) reaches_weights[top] = is_of_use;
    }
  }

  // The second sweep goes from the outputs, and unmarks each gradient that no loss feeds. With
  // force_backward, the diff of any output feeds gradients as a loss does.
  void DropUnusedGradients(bool forced) {
    std::vector<bool> has_gradient;
    for (const Value& value : model_.graph.values) {
      has_gradient.push_back(value.loss_weight != 0 || (forced && value.is_output));
    }
    for (auto node = model_.graph.nodes.rbegin(); node != model_.graph.nodes.rend(); ++node) {
      const bool reached =
          std::ranges::any_of(node->tops, [&](int top) { return has_gradient[top]; });
      node->is_forced &= reached;
      for (Operand& weight : node->weights) weight.gradient &= reached;
      for (Operand& bottom : node->bottoms) {
        bottom.gradient &= reached;
        if (!bottom.gradient) continue;
        has_gradient[bottom.id] = true;
        int& reader = model_.graph.values[bottom.id].last_gradient_reader;
        reader = std::max(reader, node->layer);
      }
    }
  }

  const NetDefinition& definition_;
  const Context& context_;
  const NetOptions& options_;
  bool outline_, may_be_empty_ = false;
  Model model_;
  WeightTable weights_;
  MixedLabels mixed_labels_;
  std::map<std::string, int> latest_;  // The value that each name stands for so far.
  std::set<std::string> left_out_;     // The tops of the layers that IsLeftOutOfRun.
};

}  // namespace

Model Model::Build(const NetDefinition& definition, const Context& context,
                   const NetOptions& options) {
  // The caller's maker of layers may know types that the registry does not.
  if (!options.make_layer || !definition.gaps.empty()) RequireNoGaps(definition);
  return ModelBuilder(definition, context, options, /*outline=*/false).Build();
}

Model Model::Outline(const NetDefinition& definition, const NetOptions& options) {
  RequireNoGaps(definition);
  return OutlineAroundGaps(definition, options);
}

Model Model::OutlineAroundGaps(const NetDefinition& definition, const NetOptions& options) {
  return ModelBuilder(definition, Context::Create({.threads = 1}), options, /*outline=*/true)
      .Build();
}

}  // namespace crema
