// Reports gaps: the layer types, fields and values that a net uses and crema lacks.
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
