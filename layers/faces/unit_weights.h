// A matrix product in which each output's weights have length 1, so that it gives cosines.
//
// As in the forks, weights that are being learned are rescaled in place before each forward run,
// and their gradient ignores the rescaling. Fixed weights may be shared, so a copy of those is
// rescaled. The layer must have the trait rescales_weights.
#pragma once

#include "backend/launch.h"
#include "graph/operation.h"
#include "layers/faces/unit_norm_kernel.h"
#include "ops/dense.h"

namespace crema {

// Returns the workspace for the rescaled copy. It must be the layer's first workspace.
inline Workspace UnitWeightsWorkspace(const Frame& f) {
  return {f.weight_diffs[0] ? Shape() : f.weights[0].shape, f.weights[0].dtype};
}

inline void* UnitWeights(const Frame& f) {
  return (f.weight_diffs[0] ? f.weights[0] : f.workspaces[0]).data;
}

// Brings UnitWeights up to date. `eps` is added to each squared length.
inline void RescaleWeights(const Frame& f, const Dense& dense, float eps) {
  const AxisRows rows = dense.transposed ? AxisRows{1, dense.inputs, dense.outputs}
                                         : AxisRows{dense.outputs, dense.inputs, 1};
  VisitReal(dense.dtype, [&]<class T>() {
    ForEachRow(f.device, rows.rows(), rows.length,
               DivideByNorm<T>{rows, /*is_l1=*/false, eps, f.weights[0].as<T>(),
                               static_cast<T*>(UnitWeights(f)), nullptr});
  });
}

}  // namespace crema
