// Bindings of crema's own API, which python/crema wraps.
#include <pybind11/functional.h>

#include "crema/crema.h"
#include "python/native/bindings.h"

namespace crema::python {
namespace {

using Inputs = std::map<std::string, Floats>;

struct Copied {
  explicit Copied(const Array& array)
      : shape(array.shape), values(array.values.begin(), array.values.end()) {}

  Floats ToNumpy() && {
    auto* owned = new std::vector<float>(std::move(values));
    return Floats(shape, owned->data(), py::capsule(owned, [](void* kept) {
                    delete static_cast<std::vector<float>*>(kept);
                  }));
  }

  Dims shape;
  std::vector<float> values;
};

Array ViewOf(const Floats& array) {
  return {{array.shape(), array.shape() + array.ndim()},
          {array.data(), static_cast<size_t>(array.size())}};
}

// The caller gives every input each time, so no buffer of an earlier run stays bound.
py::dict RunSession(Guarded<Session>& self, const Inputs& inputs,
                    const std::vector<std::string>& wanted) {
  std::map<std::string, Array> views;
  for (const auto& [name, array] : inputs) views[name] = ViewOf(array);
  std::vector<Copied> results = self.Use([&](Session& session) {
    for (const auto& [name, view] : views) session.Bind(name, view.values, view.shape);
    session.Run();
    std::vector<Copied> copies;
    copies.reserve(wanted.size());
    for (const std::string& name : wanted) copies.emplace_back(session.Get(name));
    return copies;
  });
  py::dict outputs;
  for (size_t i = 0; i < wanted.size(); ++i)
    outputs[py::str(wanted[i])] = std::move(results[i]).ToNumpy();
  return outputs;
}

// The trainer holds the callbacks only while it runs, so that Python can collect a reference cycle
// that passes through them.
bool RunTrainer(Guarded<Trainer>& self, std::optional<int> steps,
                const std::function<void(int, double)>& on_step,
                const std::function<void(int, int, const Trainer::Scores&)>& on_test) {
  return self.Use([&](Trainer& trainer) {
    struct Restore {
      Trainer& trainer;
      ~Restore() { trainer.set_callbacks({}); }
    } restore{trainer};
    const auto step = [&](int iteration, double loss) {
      CheckSignals();
      if (on_step) on_step(iteration, loss);
    };
    trainer.set_callbacks({step, on_test});
    return steps ? trainer.Step(*steps) : trainer.Solve();
  });
}

void BindTrainer(py::module_& module) {
  using Self = Guarded<Trainer>;
  const py::call_guard<py::gil_scoped_release> releases;
  py::class_<Self>(module, "Trainer")
      .def(py::init([](const std::string& solver, const Options& options) {
        const WithoutGil release;
        return Self{Trainer(solver, options)};
      }))
      .def("run", RunTrainer)
      .def(
          "stop", [](Self& self) { self.object.Stop(); }, releases)
      .def("iteration",
           [](Self& self) { return self.Use([](Trainer& t) { return t.iteration(); }); })
      .def("loss", [](Self& self) { return self.Use([](Trainer& t) { return t.loss(); }); })
      .def("set",
           [](Self& self, const std::string& name, const Floats& array) {
             self.Use(
                 [&, view = ViewOf(array)](Trainer& t) { t.Set(name, view.values, view.shape); });
           })
      .def("get",
           [](Self& self, const std::string& name) {
             return self.Use([&](Trainer& t) { return Copied(t.Get(name)); }).ToNumpy();
           })
      .def("load_weights",
           [](Self& self, const std::string& path) {
             return self.Use([&](Trainer& t) { return t.LoadWeights(path); });
           })
      .def("save_weights",
           [](Self& self, const std::string& path) {
             self.Use([&](Trainer& t) { t.SaveWeights(path); });
           })
      .def("restore",
           [](Self& self, const std::string& path) {
             self.Use([&](Trainer& t) { t.Restore(path); });
           })
      .def("snapshot", [](Self& self) { self.Use([](Trainer& t) { t.Snapshot(); }); });
}

}  // namespace

void BindCrema(py::module_& module) {
  using Names = std::vector<std::string>;
  const py::call_guard<py::gil_scoped_release> releases;
  py::class_<Options>(module, "Options")
      .def(py::init<std::optional<int>, int, std::string, Names, int, Names, bool, std::string>());
  py::class_<Network>(module, "Network")
      .def_static("load", &Network::Load, releases)
      .def_static("from_memory", &Network::FromMemory, releases)
      .def("inputs", &Network::inputs)
      .def("outputs", &Network::outputs)
      .def("shape", &Network::shape);
  py::class_<Guarded<Session>>(module, "Session")
      .def(py::init([](const Network& network) {
        const WithoutGil release;
        return Guarded<Session>{Session(network)};
      }))
      .def("run", RunSession);
  BindTrainer(module);
  module.def("load_plugin", LoadPlugin);
}

}  // namespace crema::python
