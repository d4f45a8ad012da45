#include "crema/custom_layer.h"

#include <deque>

#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "io/plugins.h"
#include "ops/host_values.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

// The operands of one call, as floats in host memory. On the CPU in float32 they are not copied.
class HostArrays {
 public:
  explicit HostArrays(Device& device) : device_(device) {}

  std::vector<Array> Read(const std::vector<Tensor>& tensors) {
    std::vector<Array> arrays;
    for (const Tensor& tensor : tensors) {
      const float* values = IsDirect(tensor)
                                ? tensor.as<float>()
                                : copies_.emplace_back(DownloadFloats(device_, tensor)).data();
      arrays.push_back({tensor.shape.sizes(), {values, static_cast<size_t>(tensor.count())}});
    }
    return arrays;
  }

  // Returns a host array with the shape of `like`. Whatever is written or added to the array has
  // reached `to` by the end of Finish.
  MutableArray Write(const Tensor& like, Destination to) {
    const auto count = static_cast<size_t>(like.count());
    if (!to) return {like.shape.sizes(), {}};
    if (IsDirect(like))
      return {like.shape.sizes(),
              {static_cast<float*>(Cleared(device_, to, like.bytes()).data), count}};
    written_.push_back({like, to, copies_.emplace_back(count)});
    return {like.shape.sizes(), written_.back().values};
  }

  void Finish() {
    for (const auto& [like, to, values] : written_) {
      HostBatch batch;
      StageFloats(device_, values, like.dtype, batch);
      batch.Forward(device_, like, to);
    }
  }

 private:
  struct Written {
    Tensor like;
    Destination to;
    std::span<float> values;
  };

  bool IsDirect(const Tensor& tensor) const {
    return device_.is_host() && tensor.dtype == DType::kFloat32;
  }

  Device& device_;
  std::deque<std::vector<float>> copies_;
  std::vector<Written> written_;
};

// Adapts a CustomLayer to the internal Layer interface.
class UsersLayer final : public SimpleLayer {
 public:
  UsersLayer(const LayerConfig& config, const CustomLayerFactory& factory) : tops_(config.tops()) {
    const auto& settings = config.Get<proto::CustomParameter>();
    for (const proto::FillerParameter& filler : settings.filler())
      fillers_.emplace_back(filler, "filler");
    layer_ = CallUser([&] {
      return factory(
          {config.name(), settings.settings(), config.bottoms(), tops_, config.training()});
    });
    Require(layer_ != nullptr, "its factory made no layer");
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    std::vector<Dims> dims;
    for (const Shape& bottom : bottoms) dims.push_back(bottom.sizes());
    const CustomLayer::Shapes shapes = CallUser([&] { return layer_->Infer(dims); });
    Require(std::ssize(shapes.tops) == tops_, "has ", tops_, " tops, but its type makes ",
            shapes.tops.size());
    RequireField(fillers_.size() <= shapes.weights.size(), "filler", "is given ", fillers_.size(),
                 " times, but the layer has ", shapes.weights.size(), " weight blobs");
    Signature signature;
    for (const Dims& top : shapes.tops) signature.tops.emplace_back(top);
    for (size_t i = 0; i < shapes.weights.size(); ++i) {
      signature.weights.push_back(
          {Shape(shapes.weights[i]), i < fillers_.size() ? fillers_[i] : Filler()});
    }
    return signature;
  }

  Traits traits(std::span<const Shape>) const override { return {.runs_on_host = true}; }

  void Forward(const Frame& f) const override {
    HostArrays host(f.device);
    CustomLayer::ForwardArrays arrays{host.Read(f.bottoms), host.Read(f.weights)};
    for (const Tensor& top : f.tops) arrays.tops.push_back(host.Write(top, top));
    CallUser([&] { layer_->Forward(arrays); });
    host.Finish();
  }

  void Backward(const Frame& f) const override {
    HostArrays host(f.device);
    CustomLayer::BackwardArrays arrays{host.Read(f.bottoms), host.Read(f.weights),
                                       host.Read(f.tops), host.Read(f.top_diffs)};
    for (size_t i = 0; i < f.bottoms.size(); ++i)
      arrays.bottom_gradients.push_back(host.Write(f.bottoms[i], f.bottom_diffs[i]));
    for (size_t i = 0; i < f.weights.size(); ++i)
      arrays.weight_gradients.push_back(host.Write(f.weights[i], f.weight_diff(i)));
    CallUser([&] { layer_->Backward(arrays); });
    host.Finish();
  }

 private:
  int tops_;
  std::vector<Filler> fillers_;
  std::unique_ptr<CustomLayer> layer_;
};

}  // namespace

void CustomLayer::Backward(const BackwardArrays& /*arrays*/) {
  Fail("has no Backward, but the net needs its gradients");
}

void RegisterLayer(const std::string& type, CustomLayerFactory factory) {
  LayerRegistry::AddAtRunTime(type, [factory = std::move(factory)](const LayerConfig& config) {
    return std::make_unique<UsersLayer>(config, factory);
  });
}

}  // namespace crema
