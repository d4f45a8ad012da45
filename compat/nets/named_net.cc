#include "compat/nets/named_net.h"

#include <glog/logging.h>

#include <algorithm>

#include "compat/layers/cpp_layer.h"
#include "compat/mode.h"
#include "compat/nets/splits.h"
#include "io/proto/plugin_schemas.h"

namespace caffe::detail {
namespace {

using crema::LayerRange;

// Whether any layer may be a loss. A user's C++ layer may be one, whatever its type is called.
bool MayHaveLoss(const crema::proto::NetParameter& net) {
  return std::ranges::any_of(net.layer(), [](const crema::proto::LayerParameter& layer) {
    return layer.type().find("Loss") != std::string::npos || layer.type() == "Yolov3" ||
           !layer.loss_weight().empty() || crema::FindLayerSchema(layer.type());
  });
}

// caffe::Net logs the debug_info lines itself, because a program may turn them on and off.
crema::NetDefinition WithoutDebugInfo(crema::NetDefinition definition) {
  definition.message.clear_debug_info();
  return definition;
}

const LayerOnBlobs* OnBlobs(const crema::ModelLayer& layer) {
  return dynamic_cast<const LayerOnBlobs*>(layer.layer.get());
}

}  // namespace

crema::NetDefinition InState(crema::NetDefinition definition, int phase, int level,
                             const std::vector<std::string>& stages) {
  crema::proto::NetState& state = *definition.message.mutable_state();
  state.set_phase(static_cast<crema::proto::Phase>(phase));
  state.set_level(level);
  state.mutable_stage()->Add(stages.begin(), stages.end());
  return definition;
}

NamedNet::NamedNet(const crema::NetDefinition& definition, const crema::Context& context)
    : definition_(WithSplits(definition)),
      has_gradients_(definition_.message.force_backward() || MayHaveLoss(definition_.message)),
      net_(std::make_shared<crema::Net>(
          WithoutDebugInfo(definition_), context,
          crema::NetOptions{
              .backward = has_gradients_, .follows_caffe = true, .make_layer = MakeIfMemoryData})),
      names_(*net_),
      exposure_(*net_, names_, weights_, has_gradients_) {
  for (const crema::Weight& weight : model().weights) {
    weights_.push_back(
        std::make_shared<BlobState>(weight.blob, context.device, /*is_weight=*/true));
    weight_shapes_.push_back(weight.blob->shape());
  }
  AttachUsersLayers();
}

LayerOnBlobs::States NamedNet::WeightsOf(const crema::Node& node) const {
  LayerOnBlobs::States states;
  for (const crema::Operand& weight : node.weights) states.push_back(weights_[weight.id]);
  return states;
}

void NamedNet::AttachUsersLayers() {
  const auto state_of = [&](int value) {
    if (NameOf(value) >= 0 && names()[NameOf(value)].shown() == value)
      return names()[NameOf(value)].state;
    return std::make_shared<BlobState>(model().blobs[value], net_->context().device,
                                       /*is_weight=*/false);
  };
  for (const crema::Node& node : model().graph.nodes) {
    const LayerOnBlobs* layer = OnBlobs(model().layers[node.layer]);
    if (!layer) continue;
    LayerOnBlobs::States bottoms, tops;
    for (const crema::Operand& bottom : node.bottoms) bottoms.push_back(state_of(bottom.id));
    for (const int top : node.tops) tops.push_back(state_of(top));
    layer->Attach(bottoms, tops, WeightsOf(node), [this, &node] {
      for (const crema::Operand& bottom : node.bottoms) ShareWithSplit(bottom.id);
    });
  }
}

const crema::Node* NamedNet::SplitOf(int value) const {
  const crema::Node& writer = model().graph.nodes[names_.writer[value]];
  return model().layers[writer.layer].settings->type() == "Split" ? &writer : nullptr;
}

// Copies the value to the other tops and the bottom of its Split layer, if it has one. In Caffe
// these all share memory, so a write to one shows in all.
void NamedNet::ShareWithSplit(int value) {
  const crema::Node* split = SplitOf(value);
  if (!split) return;
  std::vector<int> sharers = split->tops;
  sharers.push_back(split->bottoms[0].id);
  for (const int other : sharers) {
    if (other != value && model().graph.values[other].exposed)
      CopyStorage(*net_->context().device, BlobOf(value), BlobOf(value).data(),
                  BlobOf(other).data());
  }
}

void NamedNet::ExposeAll() {
  exposure_.ExposeAll();
  for (const crema::Value& value : model().graph.values) exposure_.Expose(value.source);
}

void NamedNet::Bring(int from, int to) {
  BlobOf(to).Reshape(BlobOf(from).shape());
  CopyStorage(*net_->context().device, BlobOf(from), BlobOf(from).data(), BlobOf(to).data());
}

void NamedNet::BeforeWritingWeights() {
  for (const std::shared_ptr<BlobState>& weight : weights_) weight->BeforeWrite();
}

void NamedNet::PublishWeights() {
  for (const std::shared_ptr<BlobState>& weight : weights_) weight->Publish();
}

void NamedNet::Load(const crema::StoredWeights& weights) {
  BeforeWritingWeights();
  for (const std::string& layer : weights.LoadInto(model())) {
    LOG(WARNING) << crema::LayerSubject(layer)
                 << "is not in the weights file, and keeps the weights that it had";
  }
}

void NamedNet::NoticeWeights() {
  AwaitProgram(*net_->context().device);
  for (size_t id = 0; id < weights_.size(); ++id) {
    const crema::Shape& shape = weights_[id]->blob().shape();
    if (shape != weight_shapes_[id]) {
      model().layers[model().weights[id].owner].WithErrorContext([&] {
        crema::Fail("its weights of shape ", weight_shapes_[id], " were reshaped to ", shape);
      });
    }
    weights_[id]->NoticeWrites();
  }
  for (const std::shared_ptr<BlobState>& weight : averaged_weights_) weight->NoticeWrites();
}

void NamedNet::BeforeForward(LayerRange layers, bool is_a_step) {
  if (net_->context().device->is_host() && WantsUsableGpu()) {
    LOG_FIRST_N(WARNING, 1)
        << "a net that was made in CPU mode stays on the CPU; set the mode first";
  }
  NoticeWeights();
  // The (from, to) copies that give the range its inputs. The program may have written to the
  // name's shown value, or to a Split's bottom, which in Caffe is the same memory as the input.
  std::vector<std::pair<int, int>> entering;
  for (const BlobName& name : names()) {
    for (const int value : name.values) {
      if (!layers.contains(names_.reader[value])) continue;
      if (names_.writer[value] >= layers.first && !IsInput(value)) continue;
      if (value != name.shown()) {
        entering.emplace_back(name.shown(), value);
      } else if (const crema::Node* split = SplitOf(value)) {
        entering.emplace_back(split->bottoms[0].id, value);
      }
    }
  }
  for (const auto& [from, to] : entering) exposure_.Expose(from);
  exposure_.BeforeForward(layers, is_a_step);
  for (const auto& [from, to] : entering) Bring(from, to);
  if (!averaged_weights_.empty()) BeforeWritingWeights();

  for (const crema::Node& node : model().graph.nodes) {
    if (!is_a_step && !(node.traits.updates_weights && layers.contains(node.layer))) continue;
    for (const crema::Operand& weight : node.weights) {
      if (is_a_step || !model().weights[weight.id].learned) weights_[weight.id]->BeforeWrite();
    }
  }
}

void NamedNet::AfterForward(LayerRange layers) {
  for (const BlobName& name : names()) {
    const int value = names_.ValueAfter(name, layers.last);
    if (value >= 0 && value != name.shown() && names_.writer[value] >= layers.first &&
        !IsInput(value))
      Bring(value, name.shown());
  }
  PublishWeights();
  exposure_.AfterForward();
}

void NamedNet::Backward(LayerRange layers) {
  crema::Require(!net_->context().int8, "int8 is only for inference, and has no Backward");
  if (!has_gradients_) {
    LOG_FIRST_N(WARNING, 1)
        << definition_.origin.Where()
        << ": Backward computes nothing in this net; it takes force_backward: true";
    return;
  }
  NoticeWeights();
  exposure_.BeforeBackward(layers);
  for (const BlobName& name : names()) {
    const int value = names_.ValueAfter(name, layers.last);
    if (value >= 0 && value != name.shown())
      CopyStorage(*net_->context().device, BlobOf(value), BlobOf(name.shown()).diff(),
                  BlobOf(value).diff());
  }
  net_->BackwardUnchecked(layers);
  AfterBackward(layers);
}

void NamedNet::AfterBackward(LayerRange layers) {
  exposure_.AfterBackward();
  for (const BlobName& name : names()) {
    if (exposure_.IsExposed(name)) names_.ShowDiff(model(), name, layers);
  }
  net_->context().device->Synchronize();
}

void NamedNet::Reshape() {
  for (const BlobName& name : names()) {
    if (IsInput(name.values[0])) BlobOf(name.values[0]).Reshape(BlobOf(name.shown()).shape());
  }
  net_->FollowShapes();
}

void NamedNet::ShareWeightsWith(NamedNet& other) {
  crema::Require(net_->context().device->name() == other.net_->context().device->name(),
                 "nets on different devices cannot share weights");
  net_->ShareWeightsWith(*other.net_);
  for (size_t id = 0; id < weights_.size(); ++id) {
    for (const std::shared_ptr<BlobState>& lent : other.weights_) {
      if (&lent->blob() == model().weights[id].blob.get()) weights_[id] = lent;
    }
  }
  for (const crema::Node& node : model().graph.nodes) {
    if (const LayerOnBlobs* layer = OnBlobs(model().layers[node.layer]))
      layer->UseWeights(WeightsOf(node));
  }
}

}  // namespace caffe::detail
