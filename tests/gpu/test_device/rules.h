// The rules of NVIDIA's libraries that a real GPU enforces only now and then. The test device
// enforces them every time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

namespace test_device {

// Reports a mistake that a real GPU might have let pass, and ends the test.
[[noreturn]] inline void Trap(const char* mistake) {
  std::fprintf(stderr, "test device: %s\n", mistake);
  std::abort();
}

inline void RequireAligned(size_t bytes, std::initializer_list<const void*> pointers) {
  for (const void* pointer : pointers) {
    if (reinterpret_cast<uintptr_t>(pointer) % bytes != 0)
      Trap("a library was given a pointer that is not aligned as it requires");
  }
}

// Allocating and freeing may wait for every GPU of the process. That deadlocks if one GPU is
// running a collective operation that another has yet to launch.
void RequireNoCollectiveHalfLaunched();

// A test describes a machine or a failure through environment variables.
inline int Setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text ? std::atoi(text) : otherwise;
}

}  // namespace test_device
