#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/loss/hard_regions_kernel.h"
#include "proto/detection.pb.h"

namespace crema {
namespace {

// Online hard example mining. The bottoms are the regions, their losses, their labels and their
// boxes' weights. The tops are those labels and weights, with all but each image's hardest regions
// ignored.
class HardRegionsLayer final : public SimpleLayer {
 public:
  explicit HardRegionsLayer(const LayerConfig& config)
      : settings_(config.Get<proto::BoxAnnotatorOHEMParameter>()) {
    config.RequireBottoms(4, 4);
    config.RequireTops(2, 2);
    RequireField(settings_.roi_per_img() > 0, "roi_per_img", "must be positive");
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape &boxes = bottoms[0], &weights = bottoms[3];
    Require(boxes.num_axes() > 1 && boxes.count(1) == 5,
            "the regions need the shape (R, 5), but are ", boxes);
    Require(bottoms[1].count() == boxes[0] && bottoms[2].count() == boxes[0] &&
                weights.num_axes() > 0 && weights[0] == boxes[0],
            boxes[0],
            " regions need a loss, a label and a row of weights each, but those have shapes ",
            bottoms[1], ", ", bottoms[2], " and ", weights);
    return {{bottoms[2], weights}};
  }

  bool needs_labels() const override { return true; }
  Traits traits(std::span<const Shape>) const override { return {.differentiable_bottoms = 0}; }

  void Forward(const Frame& f) const override {
    const int64_t regions = f.bottoms[0].shape[0];
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, regions, regions,
                 KeepHardRegions<T>{regions, f.bottoms[3].shape.count(1), settings_.roi_per_img(),
                                    settings_.ignore_label(), f.bottoms[0].as<T>(),
                                    f.bottoms[1].as<T>(), f.bottoms[2].as<T>(),
                                    f.bottoms[3].as<T>(), f.tops[0].as<T>(), f.tops[1].as<T>()});
    });
  }

 private:
  proto::BoxAnnotatorOHEMParameter settings_;
};

}  // namespace

void RegisterHardRegionsLayer(LayerRegistry& registry) {
  registry.Add<HardRegionsLayer>("BoxAnnotatorOHEM");
}

}  // namespace crema
