// Converts between the public API's types and crema's internal ones.
#pragma once

#include <span>
#include <string>

#include "crema/array.h"
#include "crema/options.h"
#include "runtime/net.h"

namespace crema {
namespace proto {
class NetState;
}

namespace api {

DeviceOptions DeviceOptionsOf(const Options& options);
void ApplyState(const Options& options, proto::NetState& state);

// Returns the named input, reshaped to `shape` unless that is empty. Throws unless the resulting
// shape has `count` values.
Blob& ShapedInput(Net& net, const std::string& name, size_t count, const Dims& shape);
void SetInput(Net& net, const std::string& name, std::span<const float> values, const Dims& shape);

Array ArrayOf(const Blob& blob);

}  // namespace api
}  // namespace crema
