#pragma once

#include <functional>

namespace crema {

// Runs `read`, and returns false if it faults, as when a library follows a corrupt offset in a
// mapped file. A fault jumps out of `read` with no unwinding, so it must own nothing and hold no
// lock.
//
// The first call installs handlers for SIGSEGV, SIGBUS and SIGFPE. They pass all other faults on to
// the handlers that were there before.
[[nodiscard]] bool RunsWithoutFault(const std::function<void()>& read);

}  // namespace crema
