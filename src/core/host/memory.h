#pragma once

#include <cstddef>

namespace crema {

// Memory aligned to 64 bytes, on huge pages if it is large. Returns null if there is not enough.
void* AllocateHost(size_t bytes);

struct FreeHost {
  void operator()(void* data) const;
};

}  // namespace crema
