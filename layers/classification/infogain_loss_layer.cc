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

  void Prepare(const Frame& f) override {
    SoftmaxLossBase::Prepare(f);
    if (f.bottoms.size() == 3 || loaded_.data) return;
    loaded_.Resize(f.device, {nullptr, stored_shape_, f.tops[0].dtype});
    std::vector<double> host(loaded_.count());  // Room for either type.
    LoadValues(stored_, {host.data(), stored_shape_, loaded_.dtype});
    f.device.Upload(loaded_.data, host.data(), loaded_.bytes());
  }

  void Forward(const Frame& f) override {
    VisitReal(f.tops[0].dtype,
              [&]<class T>() { SoftmaxAndTotal<InfogainLoss, T>(f, Gains(f).as<T>()); });
  }

  void Backward(const Frame& f) override { BackwardWithGains(f, Gains(f).data); }

 private:
  const Tensor& Gains(const Frame& f) const {
    return f.bottoms.size() == 3 ? f.bottoms[2] : loaded_;
  }

  proto::BlobProto stored_;
  Shape stored_shape_;
  Spare loaded_;
};

}  // namespace

void RegisterInfogainLossLayer(LayerRegistry& registry) {
  registry.Add<InfogainLossLayer>("InfogainLoss");
}

}  // namespace crema
