// The parts of the extension module.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <boost/shared_ptr.hpp>
#include <mutex>
#include <thread>

PYBIND11_DECLARE_HOLDER_TYPE(T, boost::shared_ptr<T>)

namespace crema {
class Layer;
}

namespace crema::python {

namespace py = pybind11;

using Floats = py::array_t<float, py::array::c_style | py::array::forcecast>;

void BindCrema(py::module_& module);
void BindCaffe(py::module_& module);

// Makes the layer type "Python" known.
void RegisterPythonLayer();
// Returns the user's Python object if this is a Python layer, and else None.
py::object InstanceOf(const Layer& layer);

// Releases the GIL for a scope. Once Python is exiting, it ends any thread that asks for the GIL
// again by unwinding its stack, which in a destructor would abort the process. Such a thread sleeps
// here forever instead.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// An object with a mutex, so that Python's threads use it one at a time.
template <class Object>
struct Guarded {
  // Calls body(object) with the mutex held and the GIL released.
  template <class Body>
  decltype(auto) Use(Body&& body) {
    const WithoutGil release;
    const std::lock_guard lock(*mutex);
    return body(object);
  }

  Object object;
  std::shared_ptr<std::recursive_mutex> mutex = std::make_shared<std::recursive_mutex>();
};

// Runs Python's signal handlers during long work without the GIL, and throws what they raise, such
// as Ctrl-C's KeyboardInterrupt.
inline void CheckSignals() {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace crema::python
