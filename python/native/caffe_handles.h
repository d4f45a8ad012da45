// The handles through which Python holds Caffe's nets and solvers.
#pragma once

#include "caffe/solver.hpp"
#include "python/native/bindings.h"

namespace crema::python {

// A net or a solver has only raw pointers to its callbacks, so the handle owns them. A solver's
// handle shares that list with its nets' handles, since any of them may outlive the others.
template <class Object>
struct CaffeHandle : Guarded<boost::shared_ptr<Object>> {
  template <class Callback>
  Callback* Keep(const std::shared_ptr<Callback>& callback) {
    callbacks->push_back(callback);
    return callback.get();
  }

  using Callbacks = std::vector<std::shared_ptr<void>>;
  std::shared_ptr<Callbacks> callbacks = std::make_shared<Callbacks>();
};

using NetHandle = CaffeHandle<caffe::Net<float>>;
using SolverHandle = CaffeHandle<caffe::Solver<float>>;

void BindCaffeSolver(py::module_& module);

}  // namespace crema::python
