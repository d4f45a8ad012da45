// Caffe's debug_info lines: the mean magnitude of each blob. The model must keep all its values.
#pragma once

#include "runtime/model.h"

namespace crema {

void LogForwardMagnitudes(const Model& model, LayerRange layers = {});
void LogBackwardMagnitudes(const Model& model, LayerRange layers = {});

}  // namespace crema
