// Runs the ordinary crema net to which python/crema/dnn has lowered a script's net.
#include <chrono>

#include "graph/layer_registry.h"
#include "io/proto/definitions.h"
#include "io/proto/stored_blob.h"
#include "layers/detection/host_layer.h"
#include "python/native/dnn/bindings.h"
#include "runtime/weights/weights_file.h"

namespace crema::python {
namespace {

using Sizes = std::vector<int64_t>;

Shape ShapeOfArray(const Floats& array) {
  return Shape(Sizes(array.shape(), array.shape() + array.ndim()));
}

std::vector<Sizes> SizesOf(std::span<const Shape> shapes) {
  std::vector<Sizes> sizes;
  sizes.reserve(shapes.size());
  for (const Shape& shape : shapes) sizes.push_back(shape.sizes());
  return sizes;
}

Floats CopyToArray(Device& device, const Tensor& tensor) {
  Floats array(tensor.shape.sizes());
  if (tensor.count() > 0) device.Download(array.mutable_data(), tensor.data, tensor.bytes());
  return array;
}

Signature InferInPython(py::handle layer, std::span<const Shape> bottoms) {
  const py::gil_scoped_acquire gil;
  Signature signature;
  for (const Sizes& top : layer.attr("shapes")(SizesOf(bottoms)).cast<std::vector<Sizes>>())
    signature.tops.emplace_back(top);
  return signature;
}

// A layer whose tops are what the Python object's run(bottoms) returns.
class ScriptedLayer final : public HostLayer {
 public:
  explicit ScriptedLayer(py::handle layer) : layer_(layer) {}

  Signature Infer(std::span<const Shape> bottoms) const override {
    return InferInPython(layer_, bottoms);
  }

 private:
  std::vector<Top> Compute(const Frame& f) const override {
    const py::gil_scoped_acquire gil;
    py::list bottoms;
    for (const Tensor& bottom : f.bottoms) bottoms.append(CopyToArray(f.device, bottom));
    std::vector<Top> tops;
    for (const Floats& top : layer_.attr("run")(bottoms).cast<std::vector<Floats>>())
      tops.push_back({ShapeOfArray(top), {top.data(), top.data() + top.size()}});
    return tops;
  }

  py::handle layer_;
};

// A layer whose top is what the Python object's constant(shapes) returns, which is called only when
// the shapes change. It reads no values, so it needs no plan of its own.
class ScriptedConstantLayer final : public Layer {
 public:
  explicit ScriptedConstantLayer(py::handle layer) : layer_(layer) {}

  Signature Infer(std::span<const Shape> bottoms) const override {
    return InferInPython(layer_, bottoms);
  }
  Traits traits(std::span<const Shape>) const override {
    return {.layouts = Layouts::kAnyToNchw, .differentiable_bottoms = 0, .takes_strides = true};
  }
  std::unique_ptr<Operation> Prepare(const Frame& f) const override {
    const py::gil_scoped_acquire gil;
    const Floats top = layer_.attr("constant")(SizesOf(Frame::ShapesOf(f.bottoms)));
    return std::make_unique<Copy>(f, std::span(top.data(), top.size()));
  }

 private:
  struct Copy final : Operation {
    Copy(const Frame& f, std::span<const float> given) {
      StageFloats(f.device, given, f.tops[0].dtype, values);
    }
    void Forward(const Frame& f) override { values.Forward(f.device, f.tops[0]); }
    HostBatch values;
  };

  py::handle layer_;
};

// What a layer needs beside its settings.
struct LayerParts {
  std::vector<Floats> weights;
  bool are_as_stored;  // If true, the weights are loaded as if from a weights file.
  py::object script;   // None for a built-in type.
};

// The scripts of the net that this thread is building, since NetOptions::make_layer has no state.
thread_local const std::map<const proto::LayerParameter*, py::handle>* scripts = nullptr;

std::unique_ptr<Layer> MakeScriptedLayer(const LayerConfig& config) {
  const auto found = scripts->find(&config.message());
  if (found == scripts->end()) return nullptr;
  if (py::hasattr(found->second, "constant"))
    return std::make_unique<ScriptedConstantLayer>(found->second);
  return std::make_unique<ScriptedLayer>(found->second);
}

// A lowered net with its weights. Only one thread may use it at a time.
class Engine {
 public:
  // The net's first layer has all of its inputs. `parts` has an entry for each layer.
  Engine(const std::string& prototxt, const std::string& file, std::vector<LayerParts> parts,
         const std::vector<std::string>& outputs, std::optional<int> gpu, int threads,
         bool keep_ties)
      : parts_(std::move(parts)) {
    NetDefinition definition = NetDefinition::Parse(prototxt, file);
    definition.message.mutable_state()->set_phase(proto::TEST);
    Require(definition.message.layer_size() == std::ssize(parts_), "each layer needs its parts");
    std::map<const proto::LayerParameter*, py::handle> own;
    for (int i = 0; i < std::ssize(parts_); ++i) {
      proto::LayerParameter& layer = *definition.message.mutable_layer(i);
      const LayerParts& given = parts_[i];
      if (!given.script.is_none()) own[&layer] = given.script;
      const SettingsFitter* fit = LayerRegistry::BuiltIn().FindFitter(layer.type());
      if (fit && given.are_as_stored)
        (*fit)(layer, [&](int count) { return count == std::ssize(given.weights); });
    }
    const struct Restore {
      decltype(scripts) outer;  // A script may run another net.
      ~Restore() { scripts = outer; }
    } restore{std::exchange(scripts, &own)};
    net_ = std::make_unique<Net>(
        definition, Context::Create({.gpu = gpu, .threads = threads, .keep_ties = keep_ties}),
        NetOptions{.backward = false,
                   .keep = outputs,
                   .fills = false,
                   .warns = false,
                   .make_layer = MakeScriptedLayer});
    for (const Node& node : net_->model().graph.nodes)
      net_->model().layers[node.layer].WithErrorContext([&] { GiveWeights(node); });
    for (const std::string& name : outputs) outputs_.push_back(&net_->blob(name));
    nanoseconds_.resize(parts_.size());
  }

  // Returns copies of the outputs.
  std::vector<Floats> Run(const std::vector<Floats>& inputs) {
    const Model& model = net_->model();
    const std::vector<int>& tops = model.graph.nodes[0].tops;
    for (size_t i = 0; i < tops.size(); ++i) {
      Blob& blob = *model.blobs[tops[i]];
      blob.Reshape(ShapeOfArray(inputs.at(i)));
      blob.data().BorrowHost(const_cast<float*>(inputs[i].data()));  // No layer writes its bottoms.
    }
    RunTimed();
    std::vector<Floats> outputs;
    outputs.reserve(outputs_.size());
    for (const Blob* blob : outputs_)
      outputs.emplace_back(blob->shape().sizes(), blob->HostView(blob->data()).as<float>());
    return outputs;
  }

  // Each layer's time in the last run. Fused layers count towards the head of their chain.
  const std::vector<int64_t>& nanoseconds() const { return nanoseconds_; }

 private:
  void GiveWeights(const Node& node) {
    const Model& model = net_->model();
    const std::vector<Floats>& given = parts_[node.layer].weights;
    Require(given.size() >= node.weights.size(), "needs ", node.weights.size(),
            " weight blobs, but has ", given.size());
    if (parts_[node.layer].are_as_stored && !node.weights.empty()) {
      StoredBlobs stored;
      for (const Floats& array : given) {
        StoreValues({const_cast<float*>(array.data()), ShapeOfArray(array), DType::kFloat32},
                    nullptr, *stored.Add());
      }
      return LoadLayer(stored, node, model);
    }
    // As in OpenCV, only the count matters: a script gives (1, 313) where Caffe needs (313).
    for (size_t i = 0; i < node.weights.size(); ++i) {
      Blob& blob = *model.weights[node.weights[i].id].blob;
      Require(given[i].size() == blob.count(), "its weights have shape ", ShapeOfArray(given[i]),
              ", but this input needs ", blob.shape());
      blob.data().BorrowHost(const_cast<float*>(given[i].data()));
    }
  }

  void RunTimed() {
    using Clock = std::chrono::steady_clock;
    const WithoutGil release;
    std::ranges::fill(nanoseconds_, 0);
    Clock::time_point last = Clock::now();
    net_->Stage();
    net_->plans().Forward({}, [&](const Plan::Step& step) {
      const Clock::time_point start = std::exchange(last, Clock::now());
      nanoseconds_[step.node.layer] += std::chrono::nanoseconds(last - start).count();
    });
    net_->plans().CheckFaults();
  }

  std::vector<LayerParts> parts_;  // The net points into them.
  std::unique_ptr<Net> net_;
  std::vector<const Blob*> outputs_;
  std::vector<int64_t> nanoseconds_;
};

}  // namespace

void BindDnnEngine(py::module_& module) {
  py::class_<LayerParts>(module, "LayerParts")
      .def(py::init<std::vector<Floats>, bool, py::object>());
  py::class_<Engine>(module, "Engine")
      .def(py::init<const std::string&, const std::string&, std::vector<LayerParts>,
                    const std::vector<std::string>&, std::optional<int>, int, bool>())
      .def("run", &Engine::Run)
      .def("nanoseconds", &Engine::nanoseconds);
  module.def("why_missing",
             [](const std::string& type) { return py::bytes(LayerRegistry::WhyMissing(type)); });
}

}  // namespace crema::python
