#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/faces/label_margin_kernel.h"
#include "proto/loss.pb.h"

namespace crema {
namespace {

// The bottoms are the scores and the labels.
template <class Margin>
class LabelMarginLayer final : public SimpleLayer {
 public:
  LabelMarginLayer(const LayerConfig& config, const Margin& margin,
                   bool skips_negative_labels = false)
      : margin_(margin),
        skips_negative_labels_(skips_negative_labels),
        shows_bias_(config.tops() == 2) {
    config.RequireBottoms(2, 2);
    config.RequireTops(1, kHasBias ? 2 : 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    Require(x.num_axes() > 0 && bottoms[1].count() == x[0], "scores of shape ", x,
            " need a label for each sample, but the second bottom has shape ", bottoms[1]);
    Signature signature{{x}};
    if (shows_bias_) signature.tops.push_back({1});
    return signature;
  }

  bool needs_labels() const override { return true; }
  Traits traits(std::span<const Shape>) const override {
    return {.backward_tops = Reads::kNone, .differentiable_bottoms = 1};
  }

  void Forward(const Frame& f) const override {
    Apply(f, nullptr, f.tops[0]);
    if constexpr (kHasBias) {
      VisitReal(f.tops[0].dtype, [&]<class T>() {
        if (shows_bias_) ForEach(f.device, 1, ShowBias<T>{margin_, f.run, f.tops[1].as<T>()});
      });
    }
  }
  void Backward(const Frame& f) const override { Apply(f, f.top_diffs[0].data, f.bottom_diffs[0]); }

  std::string Explain(const Frame& f, const Fault& fault) const override {
    return ExplainBadLabel(Rows(f), fault);
  }

 private:
  static constexpr bool kHasBias = std::is_same_v<Margin, AdditiveMargin>;

  static AxisRows Rows(const Frame& f) {
    return {f.bottoms[0].shape[0], f.bottoms[0].shape.count(1), 1};
  }

  void Apply(const Frame& f, const void* dy, Destination out) const {
    const AxisRows rows = Rows(f);
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      const Labelled<T> x{rows, {}, f.run, f.bottoms[0].as<T>(), f.bottoms[1].as<T>()};
      ForEachRow(f.device, rows.rows(), rows.length,
                 ApplyMargin<Margin, T>{margin_, x, skips_negative_labels_,
                                        static_cast<const T*>(dy), out.as<T>()});
    });
  }

  Margin margin_;
  bool skips_negative_labels_, shows_bias_;
};

std::unique_ptr<Layer> MakeLabelSpecificAdd(const LayerConfig& config) {
  const auto& s = config.Get<proto::LabelSpecificAddParameter>();
  if (s.transform_test()) config.WarnIgnored("transform_test");
  AdditiveMargin margin;
  if (config.training() && s.has_bias_base()) {
    RequireField(s.bias_min() <= s.bias_max(), "bias_min", "is above bias_max");
    if (s.bias_min() == s.bias_max())
      config.Warn("bias_base", "has no effect, since bias_min and bias_max are equal");
    margin = {s.bias_base(), s.bias_gamma(), s.bias_power(),
              s.bias_min(),  s.bias_max(),   static_cast<double>(s.iteration())};
  } else if (config.training()) {
    margin.least = margin.most = s.bias();
  }
  return std::make_unique<LabelMarginLayer<AdditiveMargin>>(config, margin);
}

std::unique_ptr<Layer> MakeCosinAddm(const LayerConfig& config) {
  const auto& s = config.Get<proto::CosinAddmParameter>();
  if (s.has_transform_test()) config.WarnIgnored("transform_test");
  return std::make_unique<LabelMarginLayer<AngularMargin>>(
      config, AngularMargin{1, s.m(), 0, /*stays_monotone=*/true});
}

std::unique_ptr<Layer> MakeCombinedMargin(const LayerConfig& config) {
  const auto& s = config.Get<proto::CombinedMarginParameter>();
  if (s.has_transform_test()) config.WarnIgnored("transform_test");
  return std::make_unique<LabelMarginLayer<AngularMargin>>(
      config, AngularMargin{s.m1(), s.m2(), s.m3(), /*stays_monotone=*/false},
      /*skips_negative_labels=*/true);
}

}  // namespace

void RegisterLabelMarginLayer(LayerRegistry& registry) {
  registry.Add("LabelSpecificAdd", MakeLabelSpecificAdd);
  registry.Add("CosinAddm", MakeCosinAddm);
  registry.Add("CombinedMargin", MakeCombinedMargin);
}

}  // namespace crema
