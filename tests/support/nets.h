// Small nets for tests, written as prototxt.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/net.h"

namespace crema::testing {

using Values = std::vector<double>;

// A context with a fixed seed: on the CPU, or on GPU 0 if CREMA_TEST_GPU is set.
Context TestContext(DeviceOptions options = {});

// Builds a net from prototxt. Error messages give its file name as "net".
std::unique_ptr<Net> MakeNet(const std::string& text, const Context& context = TestContext(),
                             const NetOptions& options = {});

// These return prototxt, one line for each layer. `bottoms` and `tops` are names separated by
// spaces.
std::string LayerText(const std::string& name, const std::string& type, const std::string& bottoms,
                      const std::string& tops, const std::string& settings = "");
std::string InputText(const std::string& name, const Shape& shape);
std::string ShapeText(const Shape& shape);

inline const std::string kTraining = "state { phase: TRAIN }\n";
inline const std::string kForceBackward = "force_backward: true\n";

// Returns values that are uniform in [low, high), and exact in float32.
Values RandomValues(int64_t count, uint64_t seed, double low = -1, double high = 1);

// Gives every weight a random value. Statistics get positive ones.
void RandomizeWeights(Net& net, uint64_t seed);

// These return the data, or the diffs, of all weight blobs, concatenated.
Values AllWeights(const Net& net);
Values AllWeightDiffs(const Net& net);

}  // namespace crema::testing
