#include "compat/nets/run_record.h"

#include <set>

namespace caffe::detail {
namespace {

using crema::Blob;
using crema::LayerRange;

// Swaps temporary blobs into a model, and puts the originals back when it is destroyed.
class StandIns {
 public:
  explicit StandIns(std::shared_ptr<crema::Device> device) : device_(std::move(device)) {}
  StandIns(const StandIns&) = delete;
  StandIns& operator=(const StandIns&) = delete;
  ~StandIns() {
    for (auto& [place, own] : taken_) *place = std::move(own);
  }

  // Replaces `place` with a blob shaped as `like`. With `has_values` it starts with the data of
  // `like`, which is copied if `is_written` and else borrowed. Only the first call for a place
  // counts.
  void Add(std::shared_ptr<Blob>& place, const Blob& like, bool has_values, bool is_written) {
    if (!taken_.try_emplace(&place, place).second) return;
    const auto stand_in = std::make_shared<Blob>(device_, like.shape(), like.dtype());
    if (has_values && is_written) {
      CopyStorage(*device_, like, like.data(), stand_in->data());
    } else if (has_values && like.count() > 0) {
      stand_in->data().BorrowDevice(const_cast<void*>(like.data().ReadDevice()));
    }
    place = stand_in;
  }

 private:
  std::shared_ptr<crema::Device> device_;
  std::map<std::shared_ptr<Blob>*, std::shared_ptr<Blob>> taken_;
};

// Returns the maximal ranges of consecutive repeatable layers within `layers`.
std::vector<LayerRange> RepeatableParts(const crema::Model& model, LayerRange layers) {
  std::vector<LayerRange> parts;
  for (int layer = layers.first; layer < std::ssize(model.layers) && layer <= layers.last;
       ++layer) {
    if (!IsRepeatable(model, layer)) continue;
    if (parts.empty() || parts.back().last != layer - 1) parts.push_back({layer});
    parts.back().last = layer;
  }
  return parts;
}

}  // namespace

bool IsRepeatable(const crema::Model& model, int layer) {
  const crema::Traits& traits = model.graph.nodes[layer].traits;
  return !model.layers[layer].source() && !traits.is_input && !traits.runs_on_host;
}

void RunRecord::Replay(crema::Model& model, crema::PlanSequence& plans,
                       const std::vector<bool>& writes) const {
  const std::shared_ptr<crema::Device>& device = plans.context().device;
  for (const LayerRange part : RepeatableParts(model, layers)) {
    StandIns stand_ins(device);
    std::set<int> made;
    const auto stand_in_for = [&](int id) {
      std::shared_ptr<Blob>& place = model.blobs[id];
      if (!place || writes[id]) return;
      const bool enters = !made.contains(id);
      stand_ins.Add(place, data.contains(id) ? *data.at(id) : *place, enters, /*is_written=*/false);
      if (diffs.contains(id)) CopyStorage(*device, *place, diffs.at(id)->data(), place->diff());
    };
    for (int layer = part.first; layer <= part.last; ++layer) {
      const crema::Node& node = model.graph.nodes[layer];
      made.insert(node.tops.begin(), node.tops.end());
      for (const crema::Operand& bottom : node.bottoms) stand_in_for(bottom.id);
      for (const int top : node.tops) stand_in_for(top);
      for (const crema::Operand& operand : node.weights) {
        crema::Weight& weight = model.weights[operand.id];
        stand_ins.Add(weight.blob, weights.empty() ? *weight.blob : weights[operand.id]->blob(),
                      /*has_values=*/true, /*is_written=*/!weight.learned);
      }
      for (std::shared_ptr<Blob>& state : model.layers[layer].carried)
        stand_ins.Add(state, *state, /*has_values=*/true, /*is_written=*/true);
    }
    plans.Stage(run, part);
    plans.Forward(part);
    if (has_backward) {
      plans.StageBackward(part);
      plans.Backward(/*loss_scale=*/nullptr, part);
    }
    device->Synchronize();
  }
}

}  // namespace caffe::detail
