// The commands have an extension of their own. A program that runs Python layers imports the main
// one, and gflags aborts if a flag such as --solver is then defined twice.
#include "python/native/bindings.h"
#include "tools/command.h"

PYBIND11_MODULE(_commands, module) {
  module.def("main", [](std::vector<std::string> arguments) {
    std::vector<char*> argv(arguments.size() + 1);
    for (size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();
    const crema::python::WithoutGil release;
    return crema::tools::Main(static_cast<int>(arguments.size()), argv.data());
  });
}
