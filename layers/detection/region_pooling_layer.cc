#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/detection/region_pooling_kernel.h"
#include "proto/detection.pb.h"

namespace crema {
namespace {

// Cuts each region of the second bottom into bins, and pools the first bottom over each of those.
class RegionPoolingLayer final : public SimpleLayer {
 public:
  struct Settings {
    int64_t bins_down, bins_across;
    float scale;
    int64_t outputs = 0;  // The top's channels if it is position-sensitive, and else 0.
  };

  RegionPoolingLayer(const LayerConfig& config, const Settings& settings) : settings_(settings) {
    config.RequireBottoms(2, 2);
    config.RequireTops(1, 1);
    RequireField(settings.scale > 0, "spatial_scale", "must be positive, not ", settings.scale);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape &x = bottoms[0], &regions = bottoms[1];
    Require(x.num_axes() == 4, "the first bottom needs four axes, but is ", x);
    // Scripts declare the regions with any shape, and give the real one before the first run.
    if (regions.num_axes() == 0) RequireRegions(regions);
    const Shape y{regions[0], settings_.outputs > 0 ? settings_.outputs : x[1], settings_.bins_down,
                  settings_.bins_across};
    RequireField(settings_.outputs == 0 || y.count(1) == x[1], "output_dim", "and group_size need ",
                 y.count(1), " channels, but the bottom has ", x[1]);
    return {{y}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {.backward_tops = Reads::kNone, .differentiable_bottoms = 1};
  }

  void Forward(const Frame& f) const override {
    RequireRegions(f.bottoms[1].shape);
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEach(f.device, f.tops[0].count(),
              PoolRegions<T>{Bins<T>(f), f.bottoms[0].as<T>(), f.tops[0].as<T>()}, kTypicalBin);
    });
  }

  void Backward(const Frame& f) const override {
    const Tensor& x = f.bottoms[0];
    const Destination dx = Cleared(f.device, f.bottom_diffs[0], x.bytes());
    VisitReal(x.dtype, [&]<class T>() {
      ForEach(
          f.device, x.shape[1],
          PoolRegionsBackward<T>{Bins<T>(f), x.as<T>(), f.top_diffs[0].as<T>(), dx.as<T>().data},
          f.tops[0].count() / x.shape[1] * kTypicalBin + 1);
    });
  }

  std::string Explain(const Frame& f, const Fault& fault) const override {
    return Text("region ", fault.index / 5, " is in image ", fault.value, ", but the batch has ",
                f.bottoms[0].shape[0]);
  }

 private:
  static constexpr int64_t kTypicalBin = 16;

  static void RequireRegions(const Shape& regions) {
    Require(regions.num_axes() > 1 && regions.count(1) == 5,
            "the regions need the shape (regions, 5), not ", regions);
  }

  template <class T>
  RegionBins<T> Bins(const Frame& f) const {
    const Shape& x = f.bottoms[0].shape;
    return {x[0],
            x[1],
            x[2],
            x[3],
            f.bottoms[1].shape[0],
            settings_.bins_down,
            settings_.bins_across,
            settings_.scale,
            settings_.outputs > 0,
            f.run,
            f.bottoms[1].as<T>()};
  }

  Settings settings_;
};

std::unique_ptr<Layer> MakeRoiPooling(const LayerConfig& config) {
  const auto& s = config.Get<proto::ROIPoolingParameter>();
  return std::make_unique<RegionPoolingLayer>(
      config, RegionPoolingLayer::Settings{FieldInRange("pooled_h", s.pooled_h(), 1, INT_MAX),
                                           FieldInRange("pooled_w", s.pooled_w(), 1, INT_MAX),
                                           s.spatial_scale()});
}

std::unique_ptr<Layer> MakePositionSensitive(const LayerConfig& config) {
  const auto& s = config.Get<proto::PSROIPoolingParameter>();
  const int side = FieldInRange("group_size", s.group_size(), 1, INT_MAX);
  return std::make_unique<RegionPoolingLayer>(
      config, RegionPoolingLayer::Settings{side, side, s.spatial_scale(),
                                           FieldInRange("output_dim", s.output_dim(), 1, INT_MAX)});
}

}  // namespace

void RegisterRegionPoolingLayer(LayerRegistry& registry) {
  registry.Add("ROIPooling", MakeRoiPooling);
  registry.Add("PSROIPooling", MakePositionSensitive);
}

}  // namespace crema
