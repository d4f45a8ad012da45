#pragma once

namespace crema {

// The x86 extensions that this CPU has, less those that CREMA_DISABLE names.
struct InstructionSets {
  bool avx2 = false, avx512 = false;
  bool avx_vnni = false, avx512_vnni = false;

  // Detects the extensions on the first call, and caches the result.
  static const InstructionSets& OfHost();
};

}  // namespace crema
