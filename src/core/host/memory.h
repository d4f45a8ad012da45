#pragma once

#include <cstddef>

namespace crema {

// Allocates memory aligned to 64 bytes, on huge pages if it is large. Returns null on failure.
void* AllocateHost(size_t bytes);

struct FreeHost {
  void operator()(void* data) const;
};

}  // namespace crema
