#pragma once

namespace crema {

// Whose kernels a layer asks for on a GPU: crema's own, or cuDNN's. The CPU ignores it.
enum class Engine { kDefault, kOwn, kCudnn };

}  // namespace crema
