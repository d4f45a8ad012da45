// The user's Python, for the Python layers of a program that is not Python itself. crema is not
// linked with it: the library of the `python3` on the PATH is loaded when a net first needs it.
#pragma once

#include <string>

namespace crema::python {

// Starts the interpreter and imports crema's Python package, which adds the layer type "Python".
// Only the first call does the work. Returns the reason for a failure, or "" on success.
const std::string& StartInterpreter();

// Whether StartInterpreter started the interpreter. If so, the program has set up the log, and the
// Python package leaves it alone.
bool IsEmbedded();

}  // namespace crema::python
