#pragma once

#include <functional>

namespace crema {

// Runs `read`, and returns false if it faults, as a library does that follows a damaged offset in a
// mapped file. `read` is abandoned where it stands, so it must own nothing and hold no lock.
//
// The first call installs handlers for SIGSEGV, SIGBUS and SIGFPE. They pass all other faults on to
// the handlers that were there before.
[[nodiscard]] bool RunsWithoutFault(const std::function<void()>& read);

}  // namespace crema
