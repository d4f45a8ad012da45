#include <boost/make_shared.hpp>

#include "caffe/blob.hpp"
#include "compat/mode.h"
#include "compat/nets/layer_on_blobs.h"
#include "graph/layer_registry.h"
#include "ops/host_values.h"
#include "proto/layer.pb.h"
#include "python/native/bindings.h"

namespace crema::python {
namespace {

using HostBlob = boost::shared_ptr<caffe::Blob<float>>;

HostBlob MakeHostBlob() {
  const std::shared_ptr<Device> device = caffe::detail::HostDevice();
  return boost::make_shared<caffe::Blob<float>>(std::make_shared<caffe::detail::BlobState>(
      std::make_shared<Blob>(device, Shape{0}, DType::kFloat32), device, /*is_weight=*/false));
}

std::span<float> DataOf(const HostBlob& blob) {
  return {blob->mutable_cpu_data(), static_cast<size_t>(blob->count())};
}
std::span<float> DiffOf(const HostBlob& blob) {
  return {blob->mutable_cpu_diff(), static_cast<size_t>(blob->count())};
}
const Shape& ShapeOfHost(const HostBlob& blob) { return blob->state()->blob().shape(); }

void Fetch(Device& device, const Tensor& from, std::span<float> to) {
  Require(std::ssize(to) == from.count(), "a blob of shape ", from.shape,
          " was reshaped by the layer");
  std::ranges::copy(DownloadFloats(device, from), to.begin());
}

// Makes a blob of the layer's stand for one of the net's, which takes over its memory.
void HandOver(const HostBlob& own, const std::shared_ptr<caffe::detail::BlobState>& nets) {
  if (own->count() > 0) {
    const std::shared_ptr<void> memory = own->state()->LendHost();
    nets->BorrowHost(memory.get(), memory);
  }
  own->Follow(nets);
}

// A subclass of caffe.Layer. Under Caffe's API it works on the net's blobs, and otherwise on its
// own, which are copied to and from those. It may reshape its tops in `reshape` or in `forward`, so
// both run when the shapes are chosen.
class PythonLayer final : public SimpleLayer, public caffe::detail::LayerOnBlobs {
 public:
  explicit PythonLayer(const LayerConfig& config) {
    const auto& settings = config.Get<proto::PythonParameter>();
    RequireField(settings.has_module() && settings.has_layer(), "python_param",
                 "needs a module and a layer");
    std::map<std::string, HostBlob> named;  // A top in place is its bottom.
    for (const std::string& name : config.message().bottom())
      bottoms_.push_back(named[name] = MakeHostBlob());
    for (const std::string& name : config.message().top())
      tops_.push_back(named.contains(name) ? named[name] : MakeHostBlob());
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

  void Attach(const States& bottoms, const States& tops, const States& weights,
              std::function<void()> after_forward) const override {
    for (size_t i = 0; i < bottoms_.size(); ++i) {
      if (!IsInPlace(i)) bottoms_[i]->Follow(bottoms[i]);
    }
    for (size_t i = 0; i < tops_.size(); ++i) HandOver(tops_[i], tops[i]);
    for (size_t i = 0; i < weights_.size(); ++i) {
      // The net's values count, since the blob may be shared with an earlier layer.
      std::ranges::copy(weights[i]->blob().GetData(), DataOf(weights_[i]).begin());
      HandOver(weights_[i], weights[i]);
    }
    after_forward_ = std::move(after_forward);
  }

  void UseWeights(const States& weights) const override {
    for (size_t i = 0; i < weights_.size(); ++i) weights_[i]->Follow(weights[i]);
  }

  // Layers keep what `reshape` works out for their `backward`, so it is not called without need.
  Signature Infer(std::span<const Shape> bottoms) const override {
    if (!shaped_for_ || !std::ranges::equal(*shaped_for_, bottoms)) {
      ShapeBottoms(bottoms);
      if (!shaped_for_) SetUp();
      Call("reshape", bottoms_, tops_);
      shaped_for_.emplace(bottoms.begin(), bottoms.end());
    }
    return {TopShapes(), weight_specs_};
  }

  Traits traits(std::span<const Shape>) const override {
    return {.backward_bottoms = Reads::kNone,
            .backward_tops = Reads::kNone,
            .runs_on_host = true,
            .chooses_shapes = true,
            .may_grow = true};
  }

  std::vector<Shape> ChooseShapes(const Frame& f) const override {
    ShapeBottoms(shaped_for_.emplace(Frame::ShapesOf(f.bottoms)));
    for (size_t i = 0; i < bottoms_.size(); ++i) {
      if (IsCopy(i)) Fetch(f.device, f.bottoms[i], DataOf(bottoms_[i]));
    }
    ExchangeWeights(f);
    Call("reshape", bottoms_, tops_);
    Call("forward", bottoms_, tops_);
    ExchangeWeights(f);
    if (is_attached()) after_forward_();
    return TopShapes();
  }

  void Forward(const Frame& f) const override {
    for (size_t i = 0; i < tops_.size() && !is_attached(); ++i)
      Send(f.device, DataOf(tops_[i]), f.tops[i], f.tops[i]);
  }

  void Backward(const Frame& f) const override {
    if (!is_attached()) {
      for (size_t i = 0; i < tops_.size(); ++i) Fetch(f.device, f.top_diffs[i], DiffOf(tops_[i]));
      for (const HostBlob& weight : weights_) std::ranges::fill(DiffOf(weight), 0);
    }
    std::vector<bool> propagate_down;
    for (const Destination& diff : f.bottom_diffs) propagate_down.push_back(bool(diff));
    Call("backward", tops_, propagate_down, bottoms_);
    for (size_t i = 0; i < bottoms_.size(); ++i) {
      if (IsCopy(i)) Send(f.device, DiffOf(bottoms_[i]), f.bottoms[i], f.bottom_diffs[i]);
    }
    for (size_t i = 0; i < weights_.size() && !is_attached(); ++i)
      Send(f.device, DiffOf(weights_[i]), f.weights[i], f.weight_diff(i));
  }

 private:
  bool is_attached() const { return after_forward_ != nullptr; }
  bool IsInPlace(size_t bottom) const { return std::ranges::count(tops_, bottoms_[bottom]) > 0; }
  // In place, the layer has the top's blob, and the net another for the bottom.
  bool IsCopy(size_t bottom) const { return !is_attached() || IsInPlace(bottom); }

  void Call(const char* method, const auto&... arguments) const {
    ForEachBlob([](const HostBlob& blob) { blob->Follow(blob->state()); });
    {
      const py::gil_scoped_acquire gil;
      instance_.attr(method)(arguments...);
    }
    // A GPU's plans expect what Python wrote to be there already.
    ForEachBlob([](const HostBlob& blob) {
      if (blob->state()->device().is_host()) return;
      blob->state()->NoticeWrites();
      blob->state()->blob().data().ReadDevice();
      blob->state()->blob().diff().ReadDevice();
    });
  }

  void ForEachBlob(const auto& visit) const {
    for (const std::vector<HostBlob>* blobs : {&bottoms_, &tops_, &std::as_const(weights_)})
      std::ranges::for_each(*blobs, visit);
  }

  void SetUp() const {
    Call("setup", bottoms_, tops_);
    const py::gil_scoped_acquire gil;
    weights_ = instance_.attr("blobs").cast<std::vector<HostBlob>>();
    for (const HostBlob& weight : weights_) {
      const std::span<float> values = DataOf(weight);
      weight_specs_.push_back({.shape = ShapeOfHost(weight),
                               .filler = Filler(),
                               .values = {values.begin(), values.end()}});
      last_weights_.emplace_back(values.begin(), values.end());
    }
  }

  void ShapeBottoms(std::span<const Shape> shapes) const {
    for (size_t i = 0; i < shapes.size(); ++i)
      bottoms_[i]->Reshape(std::vector<int>(shapes[i].begin(), shapes[i].end()));
  }

  std::vector<Shape> TopShapes() const {
    std::vector<Shape> shapes(tops_.size());
    std::ranges::transform(tops_, shapes.begin(), ShapeOfHost);
    return shapes;
  }

  void Send(Device& device, std::span<const float> values, const Tensor& like,
            Destination to) const {
    if (!to) return;
    Require(std::ssize(values) == like.count(), "a blob of shape ", like.shape,
            " was reshaped by the layer");
    StageFloats(device, values, like.dtype, staged_);
    staged_.Forward(device, like, to);
  }

  // What Python has written to its copy of the weights goes to the net; otherwise it gets the
  // net's.
  void ExchangeWeights(const Frame& f) const {
    for (size_t i = 0; i < weights_.size() && !is_attached(); ++i) {
      const std::span<float> values = DataOf(weights_[i]);
      std::ranges::equal(values, last_weights_[i])
          ? Fetch(f.device, f.weights[i], values)
          : Send(f.device, values, f.weights[i], f.weights[i]);
      last_weights_[i].assign(values.begin(), values.end());
    }
  }

  py::object instance_;
  std::vector<HostBlob> bottoms_, tops_;
  mutable HostBatch staged_;
  mutable std::function<void()> after_forward_;  // Null until it is attached.
  // Setting up needs the bottoms' shapes, so it waits for the first Infer.
  mutable std::optional<std::vector<Shape>> shaped_for_;
  mutable std::vector<HostBlob> weights_;
  mutable std::vector<WeightSpec> weight_specs_;
  mutable std::vector<std::vector<float>> last_weights_;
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
