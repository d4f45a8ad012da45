#include "backend/weight_cache.h"
#include "graph/layer_registry.h"
#include "io/proto/binary_proto.h"
#include "io/proto/stored_blob.h"
#include "layers/classification/infogain_loss_kernel.h"
#include "layers/classification/softmax_loss_base.h"
#include "proto/blob.pb.h"

namespace crema {
namespace {

using Settings = proto::InfogainLossParameter;

// loss = -Σ H[label, c]·log softmax(x)[c] / divisor. H is the third bottom, or comes from a file.
class InfogainLossLayer final : public SoftmaxLossBase {
 public:
  explicit InfogainLossLayer(const LayerConfig& config)
      : SoftmaxLossBase(config, config.Get<Settings>().axis()) {
    config.RequireBottoms(2, 3);
    const std::string& source = config.Get<Settings>().source();
    if (config.bottoms() == 3) {
      if (!source.empty()) config.WarnIgnored("source");
      return;
    }
    RequireField(!source.empty(), "source", "is missing, and there is no third bottom");
    const std::string path = config.Resolve(source);
    ReadBinaryProto(path, "a blob", stored_);
    stored_shape_ = WithErrorContext(path, [&] { return ShapeOf(stored_); });
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const int64_t classes = bottoms[0][bottoms[0].Axis(axis())];
    const Shape& gains = bottoms.size() == 3 ? bottoms[2] : stored_shape_;
    Require(gains.count() == Shape{classes, classes}.count(), classes, " classes need a ", classes,
            " by ", classes, " matrix of gains, not one of shape ", gains);
    return SoftmaxLossBase::Infer(bottoms);
  }

  void Forward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      SoftmaxAndTotal<InfogainLoss, T>(f, static_cast<const T*>(Gains(f)));
    });
  }

  void Backward(const Frame& f) const override { BackwardWithGains(f, Gains(f)); }

 private:
  const void* Gains(const Frame& f) const {
    if (f.bottoms.size() == 3) return f.bottoms[2].data;
    const DType dtype = f.tops[0].dtype;
    const size_t bytes = stored_shape_.count() * SizeOf(dtype);
    return f.cache->Get(f.device, "gains", bytes, f.weights_version, [&](void* gains) {
      std::vector<double> host(stored_shape_.count());  // Room for either type.
      LoadValues(stored_, {host.data(), stored_shape_, dtype});
      f.device.Upload(gains, host.data(), bytes);
    });
  }

  proto::BlobProto stored_;
  Shape stored_shape_;
};

}  // namespace

void RegisterInfogainLossLayer(LayerRegistry& registry) {
  registry.Add<InfogainLossLayer>("InfogainLoss");
}

}  // namespace crema
