#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/segmentation/seg_accuracy_kernel.h"
#include "proto/loss.pb.h"

namespace crema {
namespace {

// Three scores: the pixels' accuracy, the mean recall of the classes that are present, and the mean
// intersection over union of all classes, in which an absent one counts as 1.
class SegAccuracyLayer final : public SimpleLayer {
 public:
  explicit SegAccuracyLayer(const LayerConfig& config)
      : settings_(config.Get<proto::SegAccuracyParameter>()) {
    config.RequireBottoms(2, 2);
    config.RequireTops(1, 1);
    constexpr int kMost = JudgePixels<float>::kMostIgnored;
    RequireField(settings_.ignore_label_size() <= kMost, "ignore_label", "is past the limit of ",
                 kMost, " values");
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const int64_t classes = LabelledRows(bottoms[0], 1, bottoms[1]).length;
    Signature signature{{{1, 1, 1, 3}}};
    if (!settings_.reset()) signature.carried.push_back({1, classes, 3});
    return signature;
  }

  bool needs_labels() const override { return true; }
  Traits traits(std::span<const Shape>) const override { return {.differentiable_bottoms = 0}; }

  std::vector<Workspace> Workspaces(const Frame& f) const override {
    return {{{Rows(f).length, 3}, f.tops[0].dtype, Workspace::kForward}};
  }

  void Forward(const Frame& f) const override {
    const AxisRows rows = Rows(f);
    auto* verdicts =
        static_cast<PixelVerdict*>(f.device.Scratch(rows.rows() * sizeof(PixelVerdict)));
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      JudgePixels<T> judge{{rows, {}, f.run, f.bottoms[0].as<T>(), f.bottoms[1].as<T>()},
                           {},
                           settings_.ignore_label_size(),
                           verdicts};
      std::ranges::copy(settings_.ignore_label(), judge.ignored.begin());
      ForEach(f.device, rows.rows(), judge, rows.length);
      const Sink<T> counts{(settings_.reset() ? f.workspaces[0] : f.carried[0]).as<T>(),
                           !settings_.reset()};
      ForEachRow(f.device, rows.length, rows.rows(), CountPixels<T>{verdicts, rows.rows(), counts});
      ForEach(f.device, 1, SummarizePixels<T>{rows.length, counts.data, f.tops[0].as<T>()});
    });
  }

  std::string Explain(const Frame& f, const Fault& fault) const override {
    return ExplainBadLabel(Rows(f), fault);
  }

 private:
  static AxisRows Rows(const Frame& f) { return AxisRows::Along(f.bottoms[0].shape, 1); }

  proto::SegAccuracyParameter settings_;
};

}  // namespace

void RegisterSegAccuracyLayer(LayerRegistry& registry) {
  registry.Add<SegAccuracyLayer>("SegAccuracy");
}

}  // namespace crema
