#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/loss/softmax_loss_kernel.h"
#include "layers/normalization/softmax_kernel.h"
#include "proto/loss.pb.h"
#include "proto/normalization.pb.h"

namespace crema {
namespace {

using Settings = proto::LossParameter;

Settings::NormalizationMode ModeOf(const Settings& settings) {
  if (settings.has_normalization() || !settings.has_normalize()) return settings.normalization();
  return settings.normalize() ? Settings::VALID : Settings::BATCH_SIZE;
}

// loss = -Σ log softmax(x)[label] / divisor. A second top gets the softmax, and has no gradient.
class SoftmaxLossLayer final : public Layer {
 public:
  explicit SoftmaxLossLayer(const LayerConfig& config)
      : axis_(config.Get<proto::SoftmaxParameter>().axis()),
        mode_(ModeOf(config.Get<Settings>())),
        rule_{config.Get<Settings>().has_ignore_label(), config.Get<Settings>().ignore_label()},
        shows_softmax_(config.tops() == 2) {
    config.RequireBottoms(2, 2);
    config.RequireTops(0, 2);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    LabelledRows(bottoms[0], axis_, bottoms[1]);
    Signature signature{{Shape()}};
    if (shows_softmax_) signature.tops.push_back(bottoms[0]);
    return signature;
  }

  Traits traits(std::span<const Shape>) const override {
    return {.differentiable_bottoms = 1, .is_loss = true};
  }

  void Prepare(const Frame& f) override {
    rows_ = LabelledRows(f.bottoms[0].shape, axis_, f.bottoms[1].shape);
    if (!shows_softmax_) softmax_.Reserve(f.device, f.bottoms[0].bytes());
    divisor_.Reserve(f.device, f.tops[0].bytes());
  }

  void Forward(const Frame& f) override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, rows_.rows(), rows_.length,
                 SoftmaxForward<T>{rows_, f.bottoms[0].as<T>(), Softmax<T>(f)});
      ForEachRow(f.device, 1, rows_.rows(),
                 SoftmaxLossForward<T>{rows_, rule_, f.pass, FixedDivisor(), Softmax<T>(f),
                                       f.bottoms[1].as<T>(), f.tops[0].as<T>(), divisor_.as<T>()});
    });
  }

  void Backward(const Frame& f) override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, rows_.rows(), rows_.length,
                 SoftmaxLossBackward<T>{rows_, rule_, f.pass, Softmax<T>(f), f.bottoms[1].as<T>(),
                                        f.top_diffs[0].as<T>(), divisor_.as<T>(),
                                        f.bottom_diffs[0].as<T>()});
    });
  }

  std::string Explain(const Frame&, const Fault& fault) const override {
    return ExplainBadLabel(rows_, fault);
  }

 private:
  template <class T>
  T* Softmax(const Frame& f) const {
    return shows_softmax_ ? f.tops[1].as<T>() : softmax_.as<T>();
  }

  int64_t FixedDivisor() const {
    if (mode_ == Settings::FULL) return rows_.rows();
    if (mode_ == Settings::BATCH_SIZE) return rows_.outer;
    return mode_ == Settings::NONE ? 1 : 0;
  }

  int axis_;
  Settings::NormalizationMode mode_;
  LabelRule rule_;
  bool shows_softmax_;
  AxisRows rows_{};
  Buffer softmax_, divisor_;
};

}  // namespace

void RegisterSoftmaxLossLayer(LayerRegistry& registry) {
  registry.Add<SoftmaxLossLayer>("SoftmaxWithLoss");
}

}  // namespace crema
