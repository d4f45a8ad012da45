#include "compat/named_net.h"

#include <glog/logging.h>

#include <algorithm>
#include <map>

#include "compat/mode.h"
#include "compat/splits.h"
#include "ops/copy.h"

namespace caffe::detail {
namespace {

using crema::LayerRange;

bool HasLoss(const crema::proto::NetParameter& net) {
  return std::ranges::any_of(net.layer(), [](const crema::proto::LayerParameter& layer) {
    return layer.type().ends_with("Loss") || !layer.loss_weight().empty();
  });
}

// Without gradients only each name's last value is kept, which leaves in-place layers to be fused.
crema::NetOptions OptionsFor(const crema::proto::NetParameter& net, bool has_gradients) {
  crema::NetOptions options{.backward = has_gradients, .keep_all = has_gradients};
  for (const crema::proto::LayerParameter& layer : net.layer())
    options.keep.insert(options.keep.end(), layer.top().begin(), layer.top().end());
  return options;
}

void CopyStorage(crema::Device& device, const crema::Blob& like, const crema::Storage& from,
                 crema::Storage& to) {
  if (from.bytes() != to.bytes()) return;
  crema::Copy(device, {const_cast<void*>(from.ReadDevice()), like.shape(), like.dtype()},
              {to.WriteDevice()});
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

NamedNet::NamedNet(const crema::NetDefinition& definition, const crema::Context& context,
                   bool only_tests)
    : definition_(WithSplits(definition)),
      has_gradients_(definition_.message.force_backward() ||
                     (!only_tests && HasLoss(definition_.message))),
      net_(std::make_shared<crema::Net>(definition_, context,
                                        OptionsFor(definition_.message, has_gradients_))) {
  const crema::Graph& graph = model().graph;
  name_of_.assign(graph.values.size(), -1);
  writer_ = reader_ = name_of_;
  std::map<std::string, int> known;
  for (const crema::Node& node : graph.nodes) {
    for (const crema::Operand& bottom : node.bottoms) reader_[bottom.id] = node.layer;
    for (const int top : node.tops) {
      writer_[top] = node.layer;
      const std::string& text = graph.values[top].name;
      if (text.empty()) continue;
      const auto [entry, is_new] = known.try_emplace(text, names_.size());
      if (is_new) names_.push_back({text});
      names_[name_of_[top] = entry->second].values.push_back(top);
    }
  }
  for (Name& name : names_)
    name.state = std::make_shared<BlobState>(model().blobs[name.values.back()], context.device,
                                             /*is_weight=*/false);
  for (const crema::Weight& weight : model().weights) {
    weights_.push_back(
        std::make_shared<BlobState>(weight.blob, context.device, /*is_weight=*/true));
    weight_shapes_.push_back(weight.blob->shape());
  }
}

int NamedNet::ValueAfter(const Name& name, int layer) const {
  int found = -1;
  for (const int value : name.values) found = writer_[value] <= layer ? value : found;
  return found;
}

void NamedNet::Bring(int from, int to) {
  net_->Keep(std::array{from, to});
  if (IsInput(to)) BlobOf(to).Reshape(BlobOf(from).shape());
  CopyStorage(*net_->context().device, BlobOf(from), BlobOf(from).data(), BlobOf(to).data());
}

void NamedNet::Load(crema::StoredWeights weights) {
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
}

void NamedNet::BeforeForward(LayerRange layers) {
  if (net_->context().device->is_host() && WantsUsableGpu()) {
    LOG_FIRST_N(WARNING, 1)
        << "a net that was made in CPU mode stays on the CPU; set the mode first";
  }
  NoticeWeights();
  for (const Name& name : names_) {
    for (const int value : name.values) {
      const bool enters =
          (writer_[value] < layers.first || IsInput(value)) && layers.contains(reader_[value]);
      if (value == name.values.back()) {
        // In Caffe a Split's tops are its bottom's memory, so they have what was written to that.
        const crema::Node& writer = model().graph.nodes[writer_[value]];
        if (enters && model().layers[writer.layer].settings->type() == "Split")
          Bring(writer.bottoms[0].id, value);
      } else if (enters) {
        Bring(name.values.back(), value);
      } else if (value == ValueAfter(name, layers.last)) {
        net_->Keep(std::array{value});
      }
    }
  }
}

void NamedNet::AfterForward(LayerRange layers) {
  for (const Name& name : names_) {
    const int value = ValueAfter(name, layers.last);
    if (value >= 0 && value != name.values.back() && writer_[value] >= layers.first &&
        !IsInput(value))
      Bring(value, name.values.back());
  }
  for (const std::shared_ptr<BlobState>& weight : weights_) weight->Publish();
}

void NamedNet::Backward(LayerRange layers) {
  if (!has_gradients_) {
    LOG_FIRST_N(WARNING, 1)
        << definition_.origin.Where()
        << ": Backward computes nothing in this net; it takes force_backward: true";
    return;
  }
  NoticeWeights();
  for (const Name& name : names_) {
    const int value = ValueAfter(name, layers.last), shown = name.values.back();
    if (value >= 0 && value != shown)
      CopyStorage(*net_->context().device, BlobOf(shown), BlobOf(shown).diff(),
                  BlobOf(value).diff());
  }
  net_->Backward(layers);
  AfterBackward(layers);
}

void NamedNet::AfterBackward(LayerRange layers) {
  for (const Name& name : names_) {
    const int shown = name.values.back();
    const auto earliest = std::ranges::find_if(name.values, [&](int value) {
      if (!layers.contains(reader_[value])) return false;
      const std::vector<crema::Operand>& bottoms = model().graph.nodes[reader_[value]].bottoms;
      return std::ranges::find(bottoms, value, &crema::Operand::id)->gradient;
    });
    if (earliest == name.values.end() || *earliest == shown) continue;
    CopyStorage(*net_->context().device, BlobOf(shown), BlobOf(*earliest).diff(),
                BlobOf(shown).diff());
  }
  net_->context().device->Synchronize();
}

void NamedNet::Reshape() {
  for (const Name& name : names_) {
    if (IsInput(name.values[0])) BlobOf(name.values[0]).Reshape(BlobOf(name.values.back()).shape());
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
}

}  // namespace caffe::detail
