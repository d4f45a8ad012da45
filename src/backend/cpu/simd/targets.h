// The instruction sets that the kernels are compiled for. Include it before any Highway header.
#pragma once

// Register tiles are arrays of vectors, which the sizeless types of SVE and RVV do not allow. SSSE3
// and AVX3_DL would only repeat the code of the neighbouring targets.
#define HWY_DISABLED_TARGETS \
  (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_SSSE3 | HWY_AVX3_DL)
