#pragma once

namespace crema {
namespace proto {
class LayerParameter;
}

// Rewrites the forks' other names for crema's own layers and fields.
void UpgradeForkSpellings(proto::LayerParameter& layer);

// Throws if a built-in layer has, in a block that it shares with others, a field that only those
// others read.
void RequireOwnFields(const proto::LayerParameter& layer);

}  // namespace crema
