#pragma once

#include <functional>
#include <map>
#include <string>

#include "onnx/export/layer_writer.h"

namespace crema::onnx {

// By a layer's type: what writes its operators, and returns the names of its tops. An exporter is
// right for any batch, and for any size of image unless it says otherwise.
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
