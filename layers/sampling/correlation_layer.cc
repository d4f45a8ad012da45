#include "graph/layer_registry.h"
#include "layers/sampling/correlation_kernel.h"
#include "layers/sampling/sampler.h"
#include "proto/vision.pb.h"

namespace crema {
namespace {

// FlowNet's comparison of each patch of the first bottom with those around it in the second.
class CorrelationLayer final : public SimpleLayer {
 public:
  explicit CorrelationLayer(const LayerConfig& config)
      : settings_(config.Get<proto::CorrelationParameter>()) {
    config.RequireBottoms(2, 2);
    config.RequireTops(1, 1);
    constexpr int kMaxSetting = 1 << 12;
    FieldInRange("kernel_size", settings_.kernel_size(), 1, kMaxSetting);
    RequireField(settings_.kernel_size() % 2 == 1, "kernel_size", "must be odd");
    RequireField(settings_.has_max_displacement(), "max_displacement", "is missing");
    FieldInRange("max_displacement", settings_.max_displacement(), 0, kMaxSetting);
    FieldInRange("pad", settings_.pad(), 0, kMaxSetting);
    FieldInRange("stride_1", settings_.stride_1(), 1, kMaxSetting);
    FieldInRange("stride_2", settings_.stride_2(), 1, kMaxSetting);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    RequireImages(x);
    Require(bottoms[1] == x, "its bottoms differ in shape: ", x, " and ", bottoms[1]);
    const PatchPairs<float> p = PairsOf<float>(x);
    const Shape y{x[0], p.moves(), p.window.height.output, p.window.width.output};
    return {{y}, {}, y.count() * x[1] * p.window.taps()};
  }

  Traits traits(std::span<const Shape>) const override { return {.backward_tops = Reads::kNone}; }

  void Forward(const Frame& f) const override {
    const Tensor& y = f.tops[0];
    VisitReal(y.dtype, [&]<class T>() {
      const PatchPairs<T> p =
          PairsOf<T>(f.bottoms[0].shape, f.bottoms[0].as<T>(), f.bottoms[1].as<T>());
      ForEachRow(f.device, y.shape.count(0, 3), y.shape[3] * p.channels,
                 Correlate<T>{p, y.as<T>()});
    });
  }

  void Backward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      const PatchPairs<T> p =
          PairsOf<T>(f.bottoms[0].shape, f.bottoms[0].as<T>(), f.bottoms[1].as<T>());
      for (const int i : {0, 1}) {
        if (!f.bottom_diffs[i]) continue;
        ForEach(f.device, f.bottoms[i].count(),
                CorrelateBackward<T>{p, i == 1, f.top_diffs[0].as<T>(), f.bottom_diffs[i].as<T>()},
                int64_t{p.moves()} * p.window.taps());
      }
    });
  }

 private:
  // The patches keep max_displacement away from the padded image's edges.
  WindowAxis AxisOf(int64_t size) const {
    const int pad =
        static_cast<int>(settings_.pad()) - static_cast<int>(settings_.max_displacement());
    const int kernel = static_cast<int>(settings_.kernel_size()),
              stride = static_cast<int>(settings_.stride_1());
    const int64_t places = size + 2 * pad - kernel + 1;
    RequireField(places > 0, "max_displacement", "and kernel_size leave no patch in a side of ",
                 size);
    return {static_cast<int>(size),
            static_cast<int>(DivideUp(places, stride)),
            kernel,
            stride,
            1,
            pad,
            pad};
  }

  template <class T>
  PatchPairs<T> PairsOf(const Shape& x, const T* a = nullptr, const T* b = nullptr) const {
    const int step = static_cast<int>(settings_.stride_2());
    return {x[1],
            {.height = AxisOf(x[2]), .width = AxisOf(x[3])},
            static_cast<int>(settings_.max_displacement()) / step,
            step,
            settings_.correlation_type() == proto::CorrelationParameter::SUBTRACT,
            a,
            b};
  }

  proto::CorrelationParameter settings_;
};

}  // namespace

void RegisterCorrelationLayer(LayerRegistry& registry) {
  registry.Add<CorrelationLayer>("Correlation");
}

}  // namespace crema
