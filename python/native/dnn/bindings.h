// The parts of the extension module that python/crema/dnn wraps.
#pragma once

#include "python/native/bindings.h"

namespace crema::python {

void BindDnnEngine(py::module_& module);
void BindDnnFiles(py::module_& module);
void BindDnnImages(py::module_& module);

}  // namespace crema::python
