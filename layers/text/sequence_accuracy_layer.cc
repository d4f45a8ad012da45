#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/text/greedy_decoding_kernel.h"
#include "proto/loss.pb.h"

namespace crema {
namespace {

// The share of samples whose scores (samples, steps, classes) decode to exactly their labels.
class SequenceAccuracyLayer final : public SimpleLayer {
 public:
  explicit SequenceAccuracyLayer(const LayerConfig& config)
      : blank_(config.Get<proto::LabelsequenceAccuracyParameter>().blank_label()) {
    config.RequireBottoms(2, 2);
    config.RequireTops(1, 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape &x = bottoms[0], &labels = bottoms[1];
    Require(x.num_axes() == 3, "the scores need the shape (samples, steps, classes), but are ", x);
    Require(labels.num_axes() > 0 && labels[0] == x[0], "scores of shape ", x, " need ", x[0],
            " rows of labels, but the second bottom has shape ", labels);
    FieldInRange("blank_label", blank_, 0, x[2] - 1);
    return {{Shape()}};
  }

  bool needs_labels() const override { return true; }
  Traits traits(std::span<const Shape>) const override { return {.differentiable_bottoms = 0}; }

  void Forward(const Frame& f) const override {
    const Shape& x = f.bottoms[0].shape;
    auto* verdicts = static_cast<Verdict*>(f.device.Scratch(x[0] * sizeof(Verdict)));
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      const GreedyDecoder<T> decoder{
          x[1], x[2], x[2], x.count(1), blank_, /*merges=*/true, f.bottoms[0].as<T>()};
      ForEach(f.device, x[0],
              JudgeDecoded<T>{decoder, f.bottoms[1].shape.count(1), f.run, f.bottoms[1].as<T>(),
                              verdicts},
              x.count(1));
      ForEachRow(f.device, 1, x[0],
                 TallyVerdicts<T>{verdicts, x[0], /*by_class=*/false, f.tops[0].as<T>()});
    });
  }

  std::string Explain(const Frame& f, const Fault& fault) const override {
    const Shape& x = f.bottoms[0].shape;
    return ExplainBadLabel({x[0], x[2], f.bottoms[1].shape.count(1)}, fault);
  }

 private:
  int blank_;
};

}  // namespace

void RegisterSequenceAccuracyLayer(LayerRegistry& registry) {
  registry.Add<SequenceAccuracyLayer>("LabelsequenceAccuracy");
}

}  // namespace crema
