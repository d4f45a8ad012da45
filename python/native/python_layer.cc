#include "compat/layers/user_layer.h"
#include "compat/mode.h"
#include "graph/layer_registry.h"
#include "graph/python/interpreter.h"
#include "proto/layer.pb.h"
#include "python/native/bindings.h"

namespace crema::python {
namespace {

// Runs an instance of a user's subclass of caffe.Layer.
class PythonLayer final : public caffe::detail::UserLayer<float> {
 public:
  explicit PythonLayer(const LayerConfig& config)
      : UserLayer(config, caffe::detail::HostDevice()), ranks_(config.context()->ranks()) {
    const auto& settings = config.Get<proto::PythonParameter>();
    RequireField(settings.has_module() && settings.has_layer(), "python_param",
                 "needs a module and a layer");
    config.NoteOutsideNeed();
    const py::gil_scoped_acquire gil;
    instance_ = py::module_::import("caffe.layer")
                    .attr("instantiate")(settings.module(), settings.layer(), settings.param_str(),
                                         config.training() ? 0 : 1);
    if (py::isinstance<py::str>(instance_))
      FailField("module", py::str(std::move(instance_)).cast<std::string>());
  }

  ~PythonLayer() override {
    const PyGILState_STATE gil = PyGILState_Ensure();
    Py_XDECREF(instance_.release().ptr());
    PyGILState_Release(gil);
  }

  const py::object& instance() const { return instance_; }

 private:
  Blobs CallSetUp() const override {
    CallMethod("setup", bottoms(), tops());
    const py::gil_scoped_acquire gil;
    return instance_.attr("blobs").cast<Blobs>();
  }

  void CallReshape() const override { CallMethod("reshape", bottoms(), tops()); }

  void CallForward() const override {
    CallReshape();
    CallMethod("forward", bottoms(), tops());
  }

  void CallBackward(const std::vector<bool>& propagate_down,
                    const std::vector<bool>&) const override {
    CallMethod("backward", tops(), propagate_down, bottoms());
  }

  void CallMethod(const char* method, const auto&... arguments) const {
    // A layer finds its share of the data from Caffe's solver count and rank. Under `crema train`,
    // nothing else sets those.
    if (ranks_.count > 1) {
      caffe::Caffe::set_solver_count(ranks_.count);
      caffe::Caffe::set_solver_rank(ranks_.own);
    }
    const py::gil_scoped_acquire gil;
    try {
      instance_.attr(method)(arguments...);
    } catch (const py::error_already_set& error) {
      // A Python program gets the original exception. A C++ one gets a crema::Error.
      if (!IsEmbedded()) throw;
      Fail(method, " raised ", error.what());
    }
  }

  Ranks ranks_;
  py::object instance_;
};

}  // namespace

void RegisterPythonLayer() {
  LayerRegistry::AddAtRunTime(
      "Python", [](const LayerConfig& config) { return std::make_unique<PythonLayer>(config); });
}

py::object InstanceOf(const Layer& layer) {
  const auto* python = dynamic_cast<const PythonLayer*>(&layer);
  return python ? python->instance() : py::none();
}

}  // namespace crema::python
