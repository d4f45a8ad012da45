// The two layer formats that came before `layer`.
#pragma once

#include "core/origin.h"

namespace crema {
namespace proto {
class NetParameter;
}

// Turns the net's `layers`, V0 or V1, into `layer` entries, and adds an origin for each.
void UpgradeLegacyLayers(proto::NetParameter& net, Origin& origin);

}  // namespace crema
