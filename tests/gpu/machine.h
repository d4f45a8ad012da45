// Helpers that detect the test device, and set the environment variables that configure it.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "backend/gpu_module.h"

namespace crema::testing {

// Whether GPU 0 is the simulated test device. Only that device can pose as another card, or fail on
// request.
inline bool IsOnTestDevice() {
  for (const auto& [name, value] : GpuModule::Get().Describe(0)) {
    if (name == "Name") return value == "test device";
  }
  return false;
}

// Sets an environment variable while it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), /*overwrite=*/1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), /*overwrite=*/1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

}  // namespace crema::testing
