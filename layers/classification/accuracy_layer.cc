#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/classification/accuracy_kernel.h"
#include "proto/loss.pb.h"

namespace crema {
namespace {

// The fraction of labels that are among the top_k best scores. A second top has that fraction for
// each class. An image that mixup has mixed is judged by its own label, which has the larger share.
class AccuracyLayer final : public SimpleLayer {
 public:
  explicit AccuracyLayer(const LayerConfig& config)
      : settings_(config.Get<proto::AccuracyParameter>()), by_class_(config.tops() == 2) {
    config.RequireBottoms(2, 2);
    config.RequireTops(1, 2);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const int64_t classes = LabelledRows(bottoms[0], settings_.axis(), bottoms[1]).length;
    RequireField(settings_.top_k() > 0 && settings_.top_k() <= classes, "top_k",
                 "must be from 1 to the ", classes, " classes, not ", settings_.top_k());
    Signature signature{{Shape()}};
    if (by_class_) signature.tops.push_back({classes});
    return signature;
  }

  bool needs_labels() const override { return true; }
  std::optional<Judging> judging() const override {
    return Judging{settings_.axis(), settings_.has_ignore_label()
                                         ? std::optional(settings_.ignore_label())
                                         : std::nullopt};
  }

  Traits traits(std::span<const Shape>) const override { return {.differentiable_bottoms = 0}; }

  void Forward(const Frame& f) const override {
    const LabelRule rule{settings_.has_ignore_label(), settings_.ignore_label()};
    const AxisRows rows = Rows(f);
    auto* verdicts = static_cast<Verdict*>(f.device.Scratch(rows.rows() * sizeof(Verdict)));
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, rows.rows(), rows.length,
                 JudgeRows<T>{rows, rule, f.run, settings_.top_k(), f.bottoms[0].as<T>(),
                              f.bottoms[1].as<T>(), verdicts});
      for (size_t i = 0; i < f.tops.size(); ++i) {
        ForEachRow(f.device, f.tops[i].count(), rows.rows(),
                   TallyVerdicts<T>{verdicts, rows.rows(), i == 1, f.tops[i].as<T>()});
      }
    });
  }

  std::string Explain(const Frame& f, const Fault& fault) const override {
    return ExplainBadLabel(Rows(f), fault);
  }

 private:
  AxisRows Rows(const Frame& f) const {
    return LabelledRows(f.bottoms[0].shape, settings_.axis(), f.bottoms[1].shape);
  }

  proto::AccuracyParameter settings_;
  bool by_class_;
};

}  // namespace

void RegisterAccuracyLayer(LayerRegistry& registry) { registry.Add<AccuracyLayer>("Accuracy"); }

}  // namespace crema
