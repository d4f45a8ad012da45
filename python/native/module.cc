#include <glog/logging.h>

#include "crema/error.h"
#include "graph/python/interpreter.h"
#include "python/native/bindings.h"
#include "python/native/dnn/bindings.h"
#include "tools/command.h"

namespace crema::python {
namespace {

// A message may quote a file's bytes, which need not be UTF-8.
void AddErrorType(py::module_& module) {
  static PyObject* const type = PyErr_NewException("crema.Error", PyExc_RuntimeError, nullptr);
  module.attr("Error") = py::handle(type);
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Error& error) {
      PyErr_SetObject(type, py::bytes(error.what()).attr("decode")("utf-8", "replace").ptr());
    }
  });
}

}  // namespace
}  // namespace crema::python

PYBIND11_MODULE(_native, module) {
  using namespace crema::python;
  if (!IsEmbedded()) crema::tools::StartLogging();
  AddErrorType(module);
  module.attr("version") = CREMA_VERSION;
  BindCrema(module);
  BindCaffe(module);
  BindDnnEngine(module);
  BindDnnFiles(module);
  BindDnnImages(module);
  RegisterPythonLayer();
}
