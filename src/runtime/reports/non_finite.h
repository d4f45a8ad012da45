#pragma once

#include <cstdint>
#include <string>

#include "runtime/net.h"

namespace crema {

// Repeats run number `run` of `net` in a twin net that keeps every value, and says where the first
// NaN or infinity arises. Returns "" if there is none, or if the run cannot be repeated.
std::string TraceNonFinite(const NetDefinition& definition, const Net& net, uint64_t run);

}  // namespace crema
