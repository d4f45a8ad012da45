#include "layers/pooling/unpooling.h"

#include "backend/launch.h"
#include "layers/pooling/unpooling_kernel.h"
#include "proto/vision.pb.h"

namespace crema {
namespace {

// In each plane, y[mask[i]] = x[i], and the rest of y is 0. The mask is a MAX Pooling layer's
// second top.
class UnpoolingLayer final : public SimpleLayer {
 public:
  explicit UnpoolingLayer(const LayerConfig& config)
      : settings_(config.Get<proto::UpsampleParameter>()) {
    config.RequireTops(1, 1);
    const proto::UpsampleParameter& s = settings_;
    RequireField(s.has_upsample_h() == s.has_upsample_w(), "upsample_h",
                 "and upsample_w go together");
    RequireField(s.has_scale_h() == s.has_scale_w(), "scale_h", "and scale_w go together");
    RequireField(s.scale_size() <= 1, "scale", "takes one value when there is a mask");
    RequireField(s.data_format() == proto::NCHW, "data_format",
                 "must be NCHW when there is a mask");
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    Require(x.num_axes() == 4 && bottoms[1] == x,
            "its bottoms need one shape of four axes, but are ", x, " and ", bottoms[1]);
    const proto::UpsampleParameter& s = settings_;
    if (s.has_upsample_h()) return {{{x[0], x[1], s.upsample_h(), s.upsample_w()}}};
    const auto side = [&](int64_t size, uint32_t own_scale, bool is_odd) {
      const uint32_t scale = s.has_scale_h() ? own_scale : s.scale().empty() ? 2 : s.scale(0);
      return size * FieldInRange("scale", scale, 1, 1 << 20) - is_odd;
    };
    return {{{x[0], x[1], side(x[2], s.scale_h(), s.pad_out_h()),
              side(x[3], s.scale_w(), s.pad_out_w())}}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {.backward_tops = Reads::kNone, .differentiable_bottoms = 1};
  }

  void Forward(const Frame& f) const override {
    const Tensor &x = f.bottoms[0], &y = f.tops[0];
    f.device.Zero(y.data, y.bytes());
    VisitReal(x.dtype, [&]<class T>() {
      ForEach(f.device, x.shape.count(0, 2), Unpool<T>{Places<T>(f), x.as<T>(), y.as<T>()},
              x.shape.count(2));
    });
  }

  void Backward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEach(f.device, f.bottoms[0].count(),
              UnpoolBackward<T>{Places<T>(f), f.top_diffs[0].as<T>(), f.bottom_diffs[0].as<T>()});
    });
  }

  std::string Explain(const Frame& f, const Fault& fault) const override {
    return Text("the mask has the place ", fault.value, ", but a plane of the top has only ",
                f.tops[0].shape.count(2),
                "; upsample_h and upsample_w must be the size that was pooled");
  }

 private:
  template <class T>
  static Unpooling<T> Places(const Frame& f) {
    return {f.bottoms[0].shape.count(2), f.tops[0].shape.count(2), f.run, f.bottoms[1].as<T>()};
  }

  proto::UpsampleParameter settings_;
};

}  // namespace

std::unique_ptr<Layer> MakeUnpooling(const LayerConfig& config) {
  return std::make_unique<UnpoolingLayer>(config);
}

}  // namespace crema
