#include "runtime/net.h"

#include <algorithm>
#include <map>

#include "core/suggest.h"
#include "graph/data_source.h"
#include "io/proto/definitions.h"
#include "runtime/reports/debug_info.h"

namespace crema {
namespace {

std::vector<std::shared_ptr<Blob>> BlobsOf(const Node& node, const Model& model) {
  std::vector<std::shared_ptr<Blob>> blobs;
  blobs.reserve(node.weights.size());
  for (const Operand& weight : node.weights) blobs.push_back(model.weights[weight.id].blob);
  return blobs;
}

uint64_t LearnedVersion(const Model& model) {
  uint64_t sum = 0;
  for (const Weight& weight : model.weights)
    sum += weight.learned ? weight.blob->data().version() : 0;
  return sum;
}

void RequireKeptAtEnds(const Graph& graph, LayerRange layers) {
  std::vector<bool> is_inside(graph.values.size());
  for (const Node& node : graph.nodes) {
    const bool runs = layers.contains(node.layer);
    for (const Operand& bottom : node.bottoms) {
      const Value& value = graph.values[bottom.id];
      Require(
          value.exposed || is_inside[bottom.id] == runs, "the blob ", Quoted(value.name),
          " crosses an end of this part of the net; keep it with the `keep` or `keep_all` option");
    }
    for (const int top : node.tops) is_inside[top] = runs;
  }
}

}  // namespace

Net::Net(const NetDefinition& definition, Context context, const NetOptions& options)
    : context_(std::move(context)),
      model_(Model::Build(definition, context_, options)),
      plans_(model_, context_),
      loss_(*context_.device, sizeof(double)),
      can_run_backward_(options.backward),
      logs_magnitudes_(definition.message.debug_info()),
      has_run_(model_.layers.size()) {
  model_.infers = options.follows_caffe && !model_.keeps_all;
  if (!context_.int8) plans_.PlanAll();  // Otherwise the plans wait for the calibration.
}

void Net::SetMode(bool keeps_all, bool infers) {
  model_.keeps_all = keeps_all;
  model_.infers = infers;
  for (const Value& value : model_.graph.values) {
    if (keeps_all) model_.Expose(value.source, context_);
  }
  MarkStale(Staleness::kAll);
}

Blob& Net::input(const std::string& name) {
  for (const Node& node : model_.graph.nodes) {
    for (const int top : node.tops) {
      if (node.traits.is_input && model_.graph.values[top].name == name) return *model_.blobs[top];
    }
  }
  Fail("the net has no input ", Quoted(name), Suggestion(name, model_.input_names()));
}

Blob& Net::blob(const std::string& name) {
  const std::vector<Value>& values = model_.graph.values;
  const auto found = std::ranges::find(values.rbegin(), values.rend(), name, &Value::name);
  Require(found != values.rend(), "the net has no blob ", Quoted(name));
  Require(found->exposed, "the blob ", Quoted(name),
          " is optimised away; name it in the net's `keep` option to read it");
  return *model_.blobs[found->source];
}

std::vector<Net::Output> Net::outputs() const {
  std::vector<const Value*> values;
  for (const Value& value : model_.graph.values) {
    if (value.is_output) values.push_back(&value);
  }
  std::ranges::sort(values, {}, &Value::name);
  std::vector<Output> outputs;
  outputs.reserve(values.size());
  for (const Value* value : values) {
    outputs.push_back({value->name, *model_.blobs[value->source], value->loss_weight});
  }
  return outputs;
}

const Node& Net::FindLayer(const std::string& name) const {
  const auto found = std::ranges::find(model_.graph.nodes, name, &Node::name);
  Require(found != model_.graph.nodes.end(), "the net has no layer ", Quoted(name));
  return *found;
}

std::vector<std::shared_ptr<Blob>> Net::weights(const std::string& layer) const {
  return BlobsOf(FindLayer(layer), model_);
}

void Net::SetArrays(const std::string& layer, std::span<const float> samples,
                    std::span<const float> labels) {
  const ModelLayer& declared = model_.layers[FindLayer(layer).layer];
  declared.WithErrorContext([&] {
    Require(declared.source() && declared.source()->TakeArrays(samples, labels),
            "is not a MemoryData layer");
  });
}

void Net::EndAfterOneEpoch() {
  for (const ModelLayer& declared : model_.layers) {
    if (declared.source()) declared.source()->EndAfterOneEpoch();
  }
  run_ = 0;
  model_.Reshape({});  // Refreshes the layers' traits, since batches may vary in shape.
  MarkStale(Staleness::kAll);
}

void Net::FillWeights(uint64_t seed) {
  for (size_t id = 0; id < model_.weights.size(); ++id) {
    model_.weights[id].Fill(*context_.device, Random(seed).Fork(id));
  }
}

void Net::ResetStatistics() {
  for (const Weight& weight : model_.weights) {
    if (!weight.learned) weight.Fill(*context_.device, Random(context_.seed));
  }
}

void Net::UseGlobalStatistics(std::optional<bool> global) {
  for (Node& node : model_.graph.nodes) {
    std::shared_ptr<const Layer>& layer = model_.layers[node.layer].layer;
    if (auto changed = layer->WithGlobalStatistics(global))
      node.descriptor = layer = std::move(changed);
  }
  MarkStale(Staleness::kAll);  // Each section then takes its layers' traits anew.
}

PlanSequence& Net::plans() {
  if (staleness_ != Staleness::kNone) plans_.Replan(/*from_scratch=*/staleness_ == Staleness::kAll);
  staleness_ = Staleness::kNone;
  return plans_;
}

void Net::set_seed(uint64_t seed) {
  if (std::exchange(context_.seed, seed) == seed) return;
  plans_.context().seed = seed;
  MarkStale(Staleness::kAll);
}

void Net::Keep(std::span<const int> values) {
  for (const int value : values) {
    if (!model_.graph.values[value].exposed) MarkStale(Staleness::kSections);
    model_.Expose(value, context_);
  }
}

void Net::FollowCalibration() {
  if (!follows_calibration_) return;
  uint64_t version = 0;
  for (const Weight& weight : model_.weights) version += weight.blob->data().version();
  if (calibration_ && version == calibrated_version_) return;
  const Calibration& found = FindCalibration(model_, context_.int8->calibrations);
  if (&found != calibration_) {
    MarkInt8(model_, found, Int8Use::kWhereFaster, context_.int8->is_portable);
    MarkStale(Staleness::kAll);
  }
  calibration_ = &found;
  calibrated_version_ = version;
}

void Net::UseCalibration(const Calibration& calibration, Int8Use use) {
  follows_calibration_ = false;
  MarkInt8(model_, calibration, use, context_.int8 && context_.int8->is_portable);
  MarkStale(Staleness::kAll);
}

void Net::Stage() {
  next_layer_ = 0;
  has_run_.assign(has_run_.size(), model_.keeps_all);
  plans().Stage(run_++);
}

double Net::Forward(const std::string& first, const std::string& last) {
  const LayerRange layers{first.empty() ? 0 : FindLayer(first).layer,
                          last.empty() ? INT_MAX : FindLayer(last).layer};
  Require(layers.first <= layers.last, "the layer ", Quoted(first), " comes after ", Quoted(last));
  return Forward(layers);
}

double Net::Forward(LayerRange layers) {
  FollowCalibration();
  if (!plans().AreSectionEnds(layers)) {
    RequireKeptAtEnds(model_.graph, layers);
    model_.ExposeEnds(layers, context_);  // The hidden values only bypass the range.
    MarkStale(Staleness::kSections);
  }
  const std::vector<Node>& nodes = model_.graph.nodes;
  const uint64_t version = LearnedVersion(model_);
  const bool is_stale = std::exchange(version_run_, version) != version && !model_.keeps_all;
  std::fill(has_run_.begin() + (is_stale ? 0 : layers.first), has_run_.end(), false);
  const bool continues_run = next_layer_ > 0 && layers.first >= next_layer_;
  plans().Stage(continues_run ? run_ - 1 : run_++, layers);
  next_layer_ = std::min(layers.last, nodes.back().layer) + 1;

  Device& device = *context_.device;
  plans_.Forward(layers);
  version_run_ = LearnedVersion(model_);  // A layer may have rescaled its own weights.
  device.Zero(loss_.data(), loss_.bytes());
  plans_.AddLoss(loss_.as<double>(), layers);
  plans_.CheckFaults();
  double loss = 0;
  device.Download(&loss, loss_.data(), sizeof loss);
  std::fill(has_run_.begin() + layers.first, has_run_.begin() + next_layer_, true);
  if (logs_magnitudes_) LogForwardMagnitudes(model_);
  return loss;
}

void Net::Backward(LayerRange layers) {
  Require(can_run_backward_, "the net was built for inference, without the `backward` option");
  for (const Node& node : model_.graph.nodes) {
    const bool runs = layers.contains(node.layer);
    Require(runs || model_.keeps_all, "a part of Backward needs the `keep_all` option");
    const bool is_needed = model_.keeps_all ? runs && node.backward() : !node.traits.is_input;
    Require((has_run_[node.layer] && plans().HasRun(node.layer)) || !is_needed,
            "each Backward needs a Forward before it, of ",
            model_.keeps_all ? "the same layers" : "the whole net");
  }
  if (!model_.keeps_all) {
    has_run_.assign(has_run_.size(), false);
    Require(LearnedVersion(model_) == version_run_,
            "the weights were written between Forward and Backward");
  }
  BackwardUnchecked(layers);
}

void Net::BackwardUnchecked(LayerRange layers) {
  plans().StageBackward(layers, /*weights_too=*/model_.keeps_all);
  plans_.Backward(nullptr, layers);
  if (logs_magnitudes_) LogBackwardMagnitudes(model_);
}

void Net::ShareWeightsWith(const Net& other) {
  std::multimap<std::string, const Node*> sources;  // Layers that share a name stay in order.
  for (const Node& node : other.model_.graph.nodes) {
    if (!node.weights.empty()) sources.emplace(node.name, &node);
  }
  for (const Node& node : model_.graph.nodes) {
    const auto [source, end] = sources.equal_range(node.name);
    if (node.weights.empty() || source == end) continue;
    const std::vector<std::shared_ptr<Blob>> blobs = BlobsOf(*source->second, other.model_);
    sources.erase(source);
    model_.layers[node.layer].WithErrorContext([&] {
      Require(blobs.size() == node.weights.size(), "has ", node.weights.size(),
              " weight blobs here, but ", blobs.size(), " in the training net");
      for (size_t i = 0; i < blobs.size(); ++i) {
        std::shared_ptr<Blob>& own = model_.weights[node.weights[i].id].blob;
        Require(own->shape() == blobs[i]->shape(), "has weights of shape ", own->shape(),
                " here, but ", blobs[i]->shape(), " in the training net");
        own = blobs[i];
      }
    });
  }
  for (ModelLayer& own : model_.layers) {
    if (!own.takes_factor()) continue;
    const auto source = std::ranges::find(other.model_.layers, own.name, &ModelLayer::name);
    if (source != other.model_.layers.end() && source->takes_factor())
      own.stored_factor = source->stored_factor;
  }
  MarkStale(Staleness::kAll);
}

}  // namespace crema
