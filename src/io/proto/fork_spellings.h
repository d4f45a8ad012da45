#pragma once

namespace crema {
namespace proto {
class LayerParameter;
}

// Rewrites the forks' other names for crema's own layers and fields.
void UpgradeForkSpellings(proto::LayerParameter& layer);

// Some parameter blocks serve several layer types. Throws if a built-in layer sets a field in such
// a block that only the other types read.
void RequireOwnFields(const proto::LayerParameter& layer);

}  // namespace crema
