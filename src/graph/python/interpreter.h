// The user's Python, for the Python layers of a program that is not Python itself. crema is not
// linked with it: the library of the `python3` on the PATH is loaded when a net first needs it.
#pragma once

#include <string>

namespace crema::python {

// Starts the interpreter and imports crema's Python package, which adds the layer type "Python".
// Only the first call does the work. Returns why that failed, or else nothing.
const std::string& StartInterpreter();

// Whether the interpreter was started from here. The log then belongs to the program.
bool IsEmbedded();

}  // namespace crema::python
