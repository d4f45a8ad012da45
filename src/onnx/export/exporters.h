#pragma once

#include <functional>
#include <map>
#include <string>

#include "onnx/export/layer_writer.h"

namespace crema::onnx {

// Maps a layer's type to its exporter, which writes the layer's operators and returns the names of
// its tops. The operators must be right for any batch size and image size, unless the exporter sets
// needs_fixed_batch or needs_fixed_size.
using Exporters = std::map<std::string, std::function<Names(LayerWriter&)>>;

void AddActivationExporters(Exporters& exporters);
void AddDetectionExporters(Exporters& exporters);
void AddLinearExporters(Exporters& exporters);
void AddNormalizationExporters(Exporters& exporters);
void AddRegionExporters(Exporters& exporters);
void AddResizingExporters(Exporters& exporters);
void AddSamplingExporters(Exporters& exporters);
void AddSequenceExporters(Exporters& exporters);
void AddShapeExporters(Exporters& exporters);
void AddWindowExporters(Exporters& exporters);

}  // namespace crema::onnx
