#pragma once

#include <cstdint>
#include <string>

#include "runtime/net.h"

namespace crema {

// Repeats run number `run` of `net` in a twin that keeps every value, and says where the first
// one that is not finite arises. It is empty if there is none, or the run cannot be repeated.
std::string TraceNonFinite(const NetDefinition& definition, const Net& net, uint64_t run);

}  // namespace crema
