// Bindings of Caffe's solvers, which python/caffe wraps.
#include "caffe/parallel.hpp"
#include "compat/messages.h"
#include "compat/solvers/driver.h"
#include "python/native/caffe_handles.h"

namespace crema::python {
namespace {

using CaffeSolver = caffe::Solver<float>;
using Nccl = caffe::NCCL<float>;

struct NcclHandle {
  SolverHandle solver;
  std::shared_ptr<Nccl> nccl;
};

class StepCallback final : public CaffeSolver::Callback {
 public:
  StepCallback(py::function on_start, py::function on_gradients_ready)
      : on_start_(std::move(on_start)), on_gradients_ready_(std::move(on_gradients_ready)) {}

 private:
  void on_start() override {
    const py::gil_scoped_acquire gil;
    on_start_();
  }
  void on_gradients_ready() override {
    const py::gil_scoped_acquire gil;
    on_gradients_ready_();
  }

  py::function on_start_, on_gradients_ready_;
};

// Makes the file's solver if a plugin has registered its type, and else returns null.
CaffeSolver* NewPluginsSolver(const std::string& path) {
  using caffe::detail::IsProgramsSolverType;
  using Solvers = caffe::SolverRegistry<float>;
  if (std::ranges::none_of(Solvers::SolverTypeList(), IsProgramsSolverType<float>)) return nullptr;
  const proto::SolverParameter settings = SolverDefinition::Read(path).message;
  if (!IsProgramsSolverType<float>(settings.type())) return nullptr;
  return Solvers::CreateSolver(caffe::detail::Converted<caffe::SolverParameter>(settings));
}

boost::shared_ptr<CaffeSolver> LoadSolver(const std::string& path, const std::string& rule) {
  const WithoutGil release;
  boost::shared_ptr<CaffeSolver> solver(rule.empty() ? NewPluginsSolver(path) : nullptr);
  if (!solver) {
    solver.reset(new CaffeSolver(path, rule));
    solver->driver().RequireKnownPolicy();
  }
  solver->SetActionFunction([] { return CheckSignals(), caffe::SolverAction::NONE; });
  return solver;
}

void BindNccl(py::module_& module) {
  py::class_<NcclHandle>(module, "NCCL")
      .def(py::init([](SolverHandle& solver, const std::string& uid) {
        return NcclHandle{solver,
                          solver.Use([&](auto& s) { return std::make_shared<Nccl>(s, uid); })};
      }))
      .def_static("new_uid", [] { return py::bytes(Nccl::new_uid()); })
      .def("broadcast",
           [](NcclHandle& self) { self.solver.Use([&](auto&) { self.nccl->Broadcast(); }); });
}

}  // namespace

void BindCaffeSolver(py::module_& module) {
  py::class_<SolverHandle>(module, "Solver")
      .def(py::init([](const std::string& path, const std::string& rule) {
        return SolverHandle{{LoadSolver(path, rule)}};
      }))
      .def("nets",
           [](SolverHandle& self) {
             std::vector<NetHandle> nets = {{{self.object->net(), self.mutex}, self.callbacks}};
             for (const auto& test : self.object->test_nets())
               nets.push_back({{test, self.mutex}, self.callbacks});
             return nets;
           })
      .def("param",
           [](SolverHandle& self) { return py::bytes(self.object->param().SerializeAsString()); })
      .def("iter", [](SolverHandle& self) { return self.object->iter(); })
      .def("set_base_lr",
           [](SolverHandle& self, float rate) { self.Use([&](auto& s) { s->set_base_lr(rate); }); })
      .def(
          "lr",
          [](SolverHandle& self) { return self.Use([](auto& s) { return s->GetLearningRate(); }); })
      .def("step",
           [](SolverHandle& self, int count) { self.Use([&](auto& s) { s->Step(count); }); })
      .def("solve", [](SolverHandle& self) { self.Use([](auto& s) { s->Solve(); }); })
      .def("apply_update", [](SolverHandle& self) { self.Use([](auto& s) { s->ApplyUpdate(); }); })
      .def("restore",
           [](SolverHandle& self, const std::string& path) {
             self.Use([&](auto& s) { s->Restore(path.c_str()); });
           })
      .def("snapshot", [](SolverHandle& self) { self.Use([](auto& s) { s->Snapshot(); }); })
      .def("add_callback",
           [](SolverHandle& self, py::function on_start, py::function on_gradients_ready) {
             auto* callback = self.Keep(std::make_shared<StepCallback>(
                 std::move(on_start), std::move(on_gradients_ready)));
             self.Use([&](auto& s) { s->add_callback(callback); });
           })
      .def("add_nccl", [](SolverHandle& self, NcclHandle& nccl) {
        Require(nccl.solver.object == self.object, "this NCCL was made for another solver");
        Nccl* callback = self.Keep(nccl.nccl);
        self.Use([&](auto& s) { s->add_callback(callback); });
      });
  BindNccl(module);
}

}  // namespace crema::python
