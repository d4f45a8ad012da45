// Bindings of Caffe's C++ API, which python/caffe wraps.
#include <boost/make_shared.hpp>

#include "caffe/caffe.hpp"
#include "caffe/layers/memory_data_layer.hpp"
#include "compat/mode.h"
#include "compat/nets/named_net.h"
#include "graph/layer_registry.h"
#include "io/images/bitmap.h"
#include "python/native/caffe_handles.h"
#include "runtime/weights/weights_file.h"

namespace crema::python {
namespace {

using caffe::detail::BlobState;
using CaffeBlob = caffe::Blob<float>;

// The array keeps the memory alive, so it stays safe to touch after the blob has grown or gone.
Floats NumpyView(const CaffeBlob& blob, float* values, std::shared_ptr<void> owner) {
  using Owner = std::shared_ptr<void>;
  return Floats(blob.shape(), values, py::capsule(new Owner(std::move(owner)), [](void* kept) {
                  delete static_cast<Owner*>(kept);
                }));
}

// Prepares a blob for access. Computing a hidden blob's values may have to wait for a run on
// another thread, so the GIL is released meanwhile.
BlobState& Touched(CaffeBlob& blob, BlobState::Touch touch) {
  BlobState& state = *blob.state();
  if (state.is_hidden()) {
    const WithoutGil release;
    state.Touched(touch);
  }
  caffe::detail::AwaitProgram(state.device());
  return state;
}

void BindBlob(py::module_& module) {
  py::class_<CaffeBlob, boost::shared_ptr<CaffeBlob>>(module, "Blob")
      .def(py::init<const std::vector<int>&>())
      .def_property_readonly(
          "shape", [](const CaffeBlob& blob) { return py::tuple(py::cast(blob.shape())); })
      .def_property_readonly("count", [](const CaffeBlob& blob) { return blob.count(); })
      .def_property_readonly("num", &CaffeBlob::num)
      .def_property_readonly("channels", &CaffeBlob::channels)
      .def_property_readonly("height", &CaffeBlob::height)
      .def_property_readonly("width", &CaffeBlob::width)
      .def("reshape",
           [](CaffeBlob& blob, const py::args& sizes) {
             std::vector<int> shape;
             for (const py::handle size : sizes)
               shape.push_back(py::module_::import("operator").attr("index")(size).cast<int>());
             if (shape != blob.shape()) Touched(blob, BlobState::Touch::kLasting);
             blob.Reshape(shape);
           })
      .def_property_readonly("data",
                             [](CaffeBlob& blob) {
                               const std::shared_ptr<void> loan =
                                   Touched(blob, BlobState::Touch::kGlance).LendHost();
                               return NumpyView(blob, static_cast<float*>(loan.get()), loan);
                             })
      .def_property_readonly("diff", [](CaffeBlob& blob) {
        Storage& diff = Touched(blob, BlobState::Touch::kLasting).blob().diff();
        return NumpyView(blob, static_cast<float*>(diff.WriteHost()), diff.ShareHost());
      });
}

// Unlike the C++ constructor, Python's is given the weights file, so the net's settings can be
// fitted to it before the net is built.
NetHandle LoadCaffeNet(const std::string& model, const std::string& weights, int phase, int level,
                       const std::vector<std::string>& stages) {
  const WithoutGil release;
  Require(caffe::Phase_IsValid(phase), "the phase must be caffe.TRAIN or caffe.TEST, not ", phase);
  NetDefinition definition =
      caffe::detail::InState(NetDefinition::Read(model), phase, level, stages);
  std::optional<StoredWeights> stored;
  if (!weights.empty()) stored.emplace(StoredWeights::Read(weights)).Fit(definition);
  const auto named = std::make_shared<caffe::detail::NamedNet>(
      definition, caffe::detail::NewContext(DType::kFloat32));
  if (stored) named->Load(*stored);
  return {{boost::make_shared<caffe::Net<float>>(named)}};
}

// Wraps a method of the net, so that it runs under the handle's lock.
template <class Result, class... Arguments>
auto OfNet(Result (caffe::Net<float>::*method)(Arguments...)) {
  return [method](NetHandle& self, Arguments... arguments) {
    return self.Use([&](auto& net) { return (*net.*method)(arguments...); });
  };
}

class LayerCallback final : public caffe::Net<float>::Callback {
 public:
  explicit LayerCallback(py::function function) : function_(std::move(function)) {}

 private:
  void run(int layer) override {
    const py::gil_scoped_acquire gil;
    function_(layer);
  }

  py::function function_;
};

// Wraps one of the net's methods that add a callback, so that it takes a Python function.
auto Adding(void (caffe::Net<float>::*add)(caffe::Net<float>::Callback*)) {
  return [add](NetHandle& self, py::function function) {
    auto* callback = self.Keep(std::make_shared<LayerCallback>(std::move(function)));
    self.Use([&](auto& net) { (*net.*add)(callback); });
  };
}

void BindNet(py::module_& module) {
  using Net = caffe::Net<float>;
  py::class_<NetHandle>(module, "Net")
      .def(py::init(&LoadCaffeNet))
      .def("blob_names", [](NetHandle& self) { return self.object->blob_names(); })
      .def("blobs", [](NetHandle& self) { return self.object->blobs(); })
      .def("blob_loss_weights", [](NetHandle& self) { return self.object->blob_loss_weights(); })
      .def("input_indices", [](NetHandle& self) { return self.object->input_blob_indices(); })
      .def("output_indices", [](NetHandle& self) { return self.object->output_blob_indices(); })
      .def("layer_names", [](NetHandle& self) { return self.object->layer_names(); })
      .def("layer_type", [](NetHandle& self, int i) { return self.object->layers().at(i)->type(); })
      .def("layer_blobs",
           [](NetHandle& self, int i) { return self.object->layers().at(i)->blobs(); })
      .def("layer_instance",
           [](NetHandle& self, int i) {
             return InstanceOf(*self.object->named()->model().layers.at(i).layer);
           })
      .def("bottom_ids", [](NetHandle& self, int i) { return self.object->bottom_ids(i); })
      .def("top_ids", [](NetHandle& self, int i) { return self.object->top_ids(i); })
      .def("forward", OfNet(&Net::ForwardFromTo))
      .def("backward", OfNet(&Net::BackwardFromTo))
      .def("before_forward", Adding(&Net::add_before_forward))
      .def("after_forward", Adding(&Net::add_after_forward))
      .def("before_backward", Adding(&Net::add_before_backward))
      .def("after_backward", Adding(&Net::add_after_backward))
      .def("reshape", OfNet(&Net::Reshape))
      .def("clear_param_diffs", OfNet(&Net::ClearParamDiffs))
      .def("copy_from", OfNet(&Net::CopyTrainedLayersFromBinaryProto))
      .def("share_with",
           [](NetHandle& self, NetHandle& other) {
             self.Use([&](auto& net) { net->ShareTrainedLayersWith(other.object.get()); });
           })
      .def("save",
           [](NetHandle& self, const std::string& path) {
             self.Use([&](auto& net) { SaveWeights(*net->named()->net(), path); });
           })
      .def("save_hdf5",
           [](NetHandle& self, const std::string& path) {
             self.Use([&](auto& net) { net->ToHDF5(path); });
           })
      .def("set_input_arrays", [](NetHandle& self, const Floats& data, const Floats& labels) {
        auto* layer =
            dynamic_cast<caffe::MemoryDataLayer<float>*>(self.object->layers().at(0).get());
        Require(layer != nullptr,
                "set_input_arrays needs the first layer to be a MemoryData layer");
        Require(data.size() == labels.size() * layer->channels() * layer->height() * layer->width(),
                "there are ", labels.size(),
                " labels, but not that many samples of the MemoryData layer's shape");
        layer->Reset(const_cast<float*>(data.data()), const_cast<float*>(labels.data()),
                     static_cast<int>(labels.size()));
        layer->KeepAlive({new std::array{data, labels}, [](std::array<Floats, 2>* arrays) {
                            const py::gil_scoped_acquire gil;
                            delete arrays;
                          }});
      });
}

// Returns a (height, width, channels) array of grey, BGR or BGRA pixels.
py::array_t<uint8_t> DecodeToNumpy(const std::string& bytes) {
  const Bitmap image = DecodeImage(bytes, Colours::kAsStored);
  return py::array_t<uint8_t>({image.height, image.width, image.channels}, image.row(0));
}

}  // namespace

void BindCaffe(py::module_& module) {
  using caffe::Caffe;
  BindBlob(module);
  BindNet(module);
  BindCaffeSolver(module);
  module.def("set_mode", [](bool gpu) { Caffe::set_mode(gpu ? Caffe::GPU : Caffe::CPU); });
  module.def("set_device", Caffe::SetDevice);
  module.def("set_random_seed", Caffe::set_random_seed);
  module.def("solver_count", Caffe::solver_count);
  module.def("set_solver_count", Caffe::set_solver_count);
  module.def("solver_rank", Caffe::solver_rank);
  module.def("set_solver_rank", Caffe::set_solver_rank);
  module.def("set_multiprocess", Caffe::set_multiprocess);
  module.def("set_log_level", [](int level) { FLAGS_minloglevel = level; });
  module.def("set_log_to_stderr", [](bool only_there) { FLAGS_logtostderr = only_there; });
  module.def("log", [](const std::string& text) { LOG(INFO) << text; });
  module.def("layer_types", [] { return LayerRegistry::BuiltIn().types(); });
  module.def("decode_image", DecodeToNumpy);
}

}  // namespace crema::python
