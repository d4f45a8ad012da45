// Between a calibration, which goes by names, and a model's graph.
#pragma once

#include <span>

#include "runtime/int8/calibration.h"
#include "runtime/model.h"

namespace crema {

// The hash of each layer's weights. Layers that share a name cannot be told apart, and have one.
std::map<std::string, std::string> HashWeights(const Model& model);

// For each of the model's values.
std::vector<Calibration::BlobKey> BlobKeysOf(const Model& model);

// The one that was made for the model's present weights. Throws if there is none.
const Calibration& FindCalibration(const Model& model, std::span<const Calibration> candidates);

// If this layer is sure to run in int8, rounds its filters now and frees the float32 ones. The
// model is then good only for inference by this calibration.
void KeepOnlyRounded(Model& model, const Node& node, const Calibration& calibration);

enum class Int8Use {
  kWhereFaster,
  kEverywhere,  // Whatever this CPU gains, so that an error is measured as any CPU could have it.
  kToObserve,   // In float32, but with int8's steps, and with a step that writes each value.
};

// Marks the graph's nodes and values. Its plans must then be made again.
void MarkInt8(Model& model, const Calibration& calibration, Int8Use use, bool is_portable);

}  // namespace crema
