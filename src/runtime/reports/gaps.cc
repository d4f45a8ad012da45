#include "runtime/reports/gaps.h"

#include <algorithm>

#include "graph/layer_registry.h"

namespace crema {
namespace {

bool LacksField(const NetDefinition& definition, const Origin& layer) {
  return layer.line > 0 && std::ranges::count(definition.gaps, layer.line, &Gap::layer_line) > 0;
}

}  // namespace

void RequireNoGaps(const NetDefinition& definition) {
  const proto::NetParameter& net = definition.message;
  const std::vector<const Origin*> origins = definition.origin.Entries("layer");
  std::vector<Gap> gaps = definition.gaps;
  bool is_refused = !gaps.empty();
  for (int i = 0; i < net.layer_size(); ++i) {
    const proto::LayerParameter& layer = net.layer(i);
    const Origin& origin = i < std::ssize(origins) ? *origins[i] : definition.origin;
    const std::string why = LayerRegistry::WhyMissing(layer.type());
    // In the older syntax, an unknown type is already a gap, and leaves the layer's type empty.
    if (why.empty() || (layer.type().empty() && LacksField(definition, origin))) continue;
    const std::string subject = LayerSubject(layer.name());
    is_refused |= origin.WithErrorContext(subject, [&] { return IsSelected(layer, net.state()); });
    const std::vector<const Origin*> typed = origin.Entries("type");
    gaps.push_back({"type " + Quoted(layer.type()),
                    Text(origin.Where("type"), ": ", subject, "type ", why),
                    typed.empty() ? origin.line : typed[0]->line, origin.line, /*is_layer=*/true});
  }
  if (is_refused) RefuseGaps(std::move(gaps));
}

bool HasGap(const NetDefinition& definition, const proto::LayerParameter& layer,
            const Origin& origin) {
  return LacksField(definition, origin) || !LayerRegistry::WhyMissing(layer.type()).empty();
}

}  // namespace crema
