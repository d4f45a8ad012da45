#include "compat/nets/blob_names.h"

#include <map>

namespace caffe::detail {

BlobNames::BlobNames(crema::Net& net)
    : name_of(net.model().graph.values.size(), -1), writer(name_of), reader(name_of) {
  crema::Model& model = net.mutable_model();
  const crema::Context& context = net.context();
  std::map<std::string, int> known;
  for (const crema::Node& node : model.graph.nodes) {
    for (const crema::Operand& bottom : node.bottoms) reader[bottom.id] = node.layer;
    for (const int top : node.tops) {
      writer[top] = node.layer;
      const std::string& text = model.graph.values[top].name;
      if (text.empty()) continue;
      const auto [entry, is_new] = known.try_emplace(text, all.size());
      if (is_new) all.push_back({text});
      all[name_of[top] = entry->second].values.push_back(top);
    }
  }
  for (BlobName& name : all) {
    std::shared_ptr<crema::Blob>& blob = model.blobs[name.shown()];
    if (!blob) {
      blob = std::make_shared<crema::Blob>(context.device, model.graph.values[name.shown()].shape,
                                           crema::RealOf(context.dtype));
    }
    name.state = std::make_shared<BlobState>(blob, context.device, /*is_weight=*/false);
  }
}

int BlobNames::ValueAfter(const BlobName& name, int layer) const {
  int found = -1;
  for (const int value : name.values) found = writer[value] <= layer ? value : found;
  return found;
}

void BlobNames::ShowDiff(const crema::Model& model, const BlobName& name,
                         crema::LayerRange layers) const {
  const auto earliest = std::ranges::find_if(name.values, [&](int value) {
    if (!layers.contains(reader[value])) return false;
    const std::vector<crema::Operand>& bottoms = model.graph.nodes[reader[value]].bottoms;
    return std::ranges::find(bottoms, value, &crema::Operand::id)->gradient;
  });
  if (earliest == name.values.end() || *earliest == name.shown()) return;
  crema::Blob& shown = name.state->blob();
  CopyStorage(name.state->device(), shown, model.blobs[*earliest]->diff(), shown.diff());
}

}  // namespace caffe::detail
