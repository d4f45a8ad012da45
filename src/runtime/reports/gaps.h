// What a net needs and crema lacks.
#pragma once

#include "io/proto/definitions.h"

namespace crema {

// Throws, listing all that is missing, if the definition has gaps, or if its state selects a layer
// of an unknown type.
void RequireNoGaps(const NetDefinition& definition);

// Whether the layer written at `origin` has a gap, or an unknown type.
bool HasGap(const NetDefinition& definition, const proto::LayerParameter& layer,
            const Origin& origin);

}  // namespace crema
