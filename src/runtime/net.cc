#include "runtime/net.h"

#include <algorithm>
#include <map>

namespace crema {
namespace {

std::vector<std::shared_ptr<Blob>> BlobsOf(const Node& node, const Model& model) {
  std::vector<std::shared_ptr<Blob>> blobs;
  blobs.reserve(node.weights.size());
  for (const Operand& weight : node.weights) blobs.push_back(model.weights[weight.id].blob);
  return blobs;
}

}  // namespace

Net::Net(const NetDefinition& definition, Context context, const NetOptions& options)
    : context_(std::move(context)),
      model_(Model::Build(definition, context_, options)),
      plan_(std::make_unique<Plan>(model_, context_)),
      loss_(*context_.device, sizeof(double)),
      can_run_backward_(options.backward) {}

Blob& Net::input(const std::string& name) {
  for (const Node& node : model_.graph.nodes) {
    for (const int top : node.tops) {
      if (node.traits.is_input && model_.graph.values[top].name == name) return *model_.blobs[top];
    }
  }
  Fail("the net has no input ", Quoted(name));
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

std::vector<std::shared_ptr<Blob>> Net::weights(const std::string& layer) const {
  const auto found = std::ranges::find(model_.graph.nodes, layer, &Node::name);
  Require(found != model_.graph.nodes.end(), "the net has no layer ", Quoted(layer));
  return BlobsOf(*found, model_);
}

void Net::Rebind(bool from_scratch) {
  ++bindings_;
  needs_new_plan_ = true;  // Until this succeeds.
  if (model_.Reshape() || from_scratch) {
    plan_.reset();
    plan_ = std::make_unique<Plan>(model_, context_);
  } else {
    plan_->Bind();
  }
  needs_new_plan_ = false;
}

void Net::Stage() {
  has_run_forward_ = false;
  const bool reshaped = std::ranges::any_of(model_.graph.values, [&](const Value& value) {
    return value.exposed && model_.blobs[value.source]->shape() != value.shape;
  });
  if (reshaped || needs_new_plan_) Rebind(needs_new_plan_);
  plan_->Stage(pass_++);
}

double Net::Forward() {
  Stage();
  Device& device = *context_.device;
  plan_->Forward();
  device.Zero(loss_.data(), loss_.bytes());
  plan_->AddLoss(loss_.as<double>());
  plan_->CheckFaults();
  double loss = 0;
  device.Download(&loss, loss_.data(), sizeof loss);
  has_run_forward_ = true;
  return loss;
}

void Net::Backward() {
  Require(can_run_backward_, "the net was built for inference, without the `backward` option");
  Require(std::exchange(has_run_forward_, false), "each Backward needs a Forward before it");
  plan_->StageBackward();
  plan_->Backward(nullptr);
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
    model_.layers[node.layer].Blame([&] {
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
  Rebind(false);
}

}  // namespace crema
