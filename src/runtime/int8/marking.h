// Applies a calibration, which names layers and blobs, to a model's graph.
#pragma once

#include <span>

#include "runtime/int8/calibration.h"
#include "runtime/model.h"

namespace crema {

// Returns the hash of each layer's weights, by name. Layers that share a name get one joint hash.
std::map<std::string, std::string> HashWeights(const Model& model);

// Returns the key under which a calibration lists each of the model's values.
std::vector<Calibration::BlobKey> BlobKeysOf(const Model& model);

// Returns the calibration that was made for the model's present weights. Throws if there is none.
const Calibration& FindCalibration(const Model& model, std::span<const Calibration> candidates);

// If this layer is sure to run in int8, rounds its filters at once and frees the float32 ones. The
// model can then only run inference, with this calibration.
void KeepOnlyRounded(Model& model, const Node& node, const Calibration& calibration);

enum class Int8Use {
  kWhereFaster,
  kEverywhere,  // Even where this CPU gains nothing, so the measured error holds for any CPU.
  kToObserve,   // In float32, but fused as in int8, and with no views, so a step writes each value.
};

// Marks the nodes that run in int8, and sets the values' quantizations. The model's plans must then
// be made again.
void MarkInt8(Model& model, const Calibration& calibration, Int8Use use, bool is_portable);

}  // namespace crema
