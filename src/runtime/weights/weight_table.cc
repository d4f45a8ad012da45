#include "runtime/weights/weight_table.h"

#include "proto/layer.pb.h"

namespace crema {
namespace {

// Sets the fillers' numbers apart from the layers', which fork the seed by the layer's index.
constexpr uint64_t kFillerBranch = ~uint64_t{0};

void Agree(const char* field, float value, std::optional<float>& agreed) {
  RequireField(agreed.value_or(value) == value, field, value, " differs from the ",
               agreed.value_or(value), " of another layer that shares this blob");
  agreed = value;
}

}  // namespace

void Weight::Fill(Device& device, const Random& random) const {
  filler.Fill(device, {blob->data().WriteDevice(), blob->shape(), blob->dtype()},
              {.sequence = random});
}

std::vector<int> WeightTable::Add(const Node& node, const proto::LayerParameter& settings,
                                  const std::vector<WeightSpec>& specs) {
  const int layer = node.layer;
  RequireField(settings.param_size() <= std::ssize(specs), "param", "is given ",
               settings.param_size(), " times, but the layer has ", specs.size(), " weight blobs");
  RequireField(settings.blobs().empty() || settings.blobs_size() == std::ssize(specs), "blobs",
               "is given ", settings.blobs_size(), " times, but the layer has ", specs.size());
  std::vector<int> ids;
  for (int i = 0; i < std::ssize(specs); ++i) {
    const proto::ParamSpec& param =
        i < settings.param_size() ? settings.param(i) : proto::ParamSpec::default_instance();
    ids.push_back(param.name().empty() ? Create(layer, specs[i]) : Share(layer, param, specs[i]));
    Weight& weight = weights_[ids.back()];
    if (param.has_lr_mult()) weight.lr_mult = param.lr_mult();
    if (param.has_decay_mult()) weight.decay_mult = param.decay_mult();
    weight.lr_mult = specs[i].lr_mult.value_or(weight.lr_mult);
    weight.decay_mult = specs[i].decay_mult.value_or(weight.decay_mult);
    if (!weight.learned) weight.lr_mult = weight.decay_mult = 0;
    if (fills_ && !settings.blobs().empty() && weight.owner == layer)
      weight.blob->Load(settings.blobs(i));
    // A layer that updates its statistics needs its own copy of them.
    if (lender_ && node.traits.updates_weights && !weight.learned) {
      const std::vector<double> lent = weight.blob->GetData();  // The lender's are read-only.
      weight.blob = std::make_shared<Blob>(context_.device, specs[i].shape, RealOf(context_.dtype));
      weight.blob->SetData(lent);
    }
  }
  return ids;
}

int WeightTable::Create(int layer, const WeightSpec& spec) {
  const int id = static_cast<int>(weights_.size());
  if (lender_) {
    weights_.push_back(lender_->weights[id]);
    return id;
  }
  const auto blob = std::make_shared<Blob>(context_.device, spec.shape, RealOf(context_.dtype));
  weights_.push_back(
      {.blob = blob, .owner = layer, .learned = spec.learned, .filler = spec.filler});
  if (!fills_) return id;
  weights_.back().Fill(*context_.device, Random(context_.seed).Fork(kFillerBranch).Fork(id));
  if (!spec.values.empty()) blob->SetData(spec.values);
  return id;
}

int WeightTable::Share(int layer, const proto::ParamSpec& param, const WeightSpec& spec) {
  const auto [entry, is_new] = named_.try_emplace(param.name());
  Named& named = entry->second;
  if (is_new) named.id = Create(layer, spec);
  const Shape& shape = weights_[named.id].blob->shape();
  const bool fits = param.share_mode() == proto::ParamSpec::PERMISSIVE
                        ? shape.count() == spec.shape.count()
                        : shape == spec.shape;
  RequireField(fits, "param", Quoted(param.name()), " has shape ", spec.shape, " here, but ", shape,
               " in the layer that it is shared with");
  if (param.has_lr_mult()) Agree("lr_mult", param.lr_mult(), named.lr_mult);
  if (param.has_decay_mult()) Agree("decay_mult", param.decay_mult(), named.decay_mult);
  return named.id;
}

}  // namespace crema
