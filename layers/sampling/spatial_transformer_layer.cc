#include "graph/layer_registry.h"
#include "layers/sampling/affine_grid_kernel.h"
#include "layers/sampling/sampler.h"
#include "proto/vision.pb.h"

namespace crema {
namespace {

// Resamples each image through an affine map. The second bottom has, in order, those of the map's
// six entries that the settings do not give.
class SpatialTransformerLayer final : public SimpleLayer {
 public:
  explicit SpatialTransformerLayer(const LayerConfig& config)
      : settings_(config.Get<proto::SpatialTransformerParameter>()) {
    const proto::SpatialTransformerParameter& s = settings_;
    RequireField(s.transform_type() == "affine", "transform_type", "must be \"affine\"");
    RequireField(s.sampler_type() == "bilinear", "sampler_type", "must be \"bilinear\"");
    constexpr int kMaxSide = 1 << 20;
    if (s.has_output_h()) FieldInRange("output_H", s.output_h(), 1, kMaxSide);
    if (s.has_output_w()) FieldInRange("output_W", s.output_w(), 1, kMaxSide);
    grid_.given = {s.theta_1_1(), s.theta_1_2(), s.theta_1_3(),
                   s.theta_2_1(), s.theta_2_2(), s.theta_2_3()};
    const std::array is_given = {s.has_theta_1_1(), s.has_theta_1_2(), s.has_theta_1_3(),
                                 s.has_theta_2_1(), s.has_theta_2_2(), s.has_theta_2_3()};
    for (size_t i = 0; i < is_given.size(); ++i)
      grid_.source[i] = is_given[i] ? -1 : grid_.learned++;
    const int bottoms = grid_.learned > 0 ? 2 : 1;
    config.RequireBottoms(bottoms, bottoms);
    config.RequireTops(1, 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape &x = bottoms[0], &thetas = bottoms.back();
    RequireImages(x);
    Require(grid_.learned == 0 ||
                (thetas.num_axes() > 0 && thetas[0] == x[0] && thetas.count(1) == grid_.learned),
            "the second bottom needs ", grid_.learned, " values for each of ", x[0],
            " images, but is ", thetas);
    const AffineGrid grid = GridOf(x);
    return {{{x[0], x[1], grid.rows, grid.columns}}};
  }

  Traits traits(std::span<const Shape>) const override { return {.backward_tops = Reads::kNone}; }

  // The workspaces hold the sampling coordinates, and their gradient.
  std::vector<Workspace> Workspaces(const Frame& f) const override {
    std::vector<Workspace> places = {{f.tops[0].shape.With(1, 2), f.tops[0].dtype}};
    if (f.backward) places.push_back({places[0].shape, places[0].dtype, Workspace::kBackward});
    return places;
  }

  void Forward(const Frame& f) const override {
    const Tensor& places = f.workspaces[0];
    VisitReal(places.dtype, [&]<class T>() {
      ForEach(
          f.device, places.count(),
          PlaceAffineGrid<T>{GridOf(f.bottoms[0].shape), f.bottoms.back().as<T>(), places.as<T>()},
          /*cost=*/8);
      SamplerOf<T>(f).Forward(f.tops[0].as<T>());
    });
  }

  void Backward(const Frame& f) const override {
    const AffineGrid grid = GridOf(f.bottoms[0].shape);
    const Destination dx = Cleared(f.device, f.bottom_diffs[0], f.bottoms[0].bytes());
    const Destination dthetas = grid.learned > 0 ? f.bottom_diffs[1] : Destination();
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      T* dplaces = dthetas ? f.workspaces[1].as<T>() : nullptr;
      SamplerOf<T>(f).Backward(f.top_diffs[0].as<T>(),
                               settings_.to_compute_du() ? dx.as<T>().data : nullptr,
                               {dplaces, false});
      if (dthetas)
        ForEachRow(f.device, 6 * f.tops[0].shape[0], grid.positions(),
                   AffineGridBackward<T>{grid, dplaces, dthetas.as<T>()});
    });
  }

 private:
  AffineGrid GridOf(const Shape& x) const {
    return {grid_.given,
            grid_.source,
            grid_.learned,
            x[2],
            x[3],
            settings_.has_output_h() ? settings_.output_h() : x[2],
            settings_.has_output_w() ? settings_.output_w() : x[3]};
  }

  template <class T>
  static ImageSampler<T> SamplerOf(const Frame& f) {
    const Shape &x = f.bottoms[0].shape, &y = f.tops[0].shape;
    const auto axis = [&](int i) {
      return WindowAxis{
          .input = static_cast<int>(x[i]), .output = static_cast<int>(y[i]), .stride = 0};
    };
    return {f.device,
            {x[0], x[1], 1, {.height = axis(2), .width = axis(3)}, Border::kFades},
            f.bottoms[0].as<T>(),
            f.workspaces[0].as<T>()};
  }

  proto::SpatialTransformerParameter settings_;
  AffineGrid grid_{};  // Its sizes are unset. GridOf fills them in.
};

}  // namespace

void RegisterSpatialTransformerLayer(LayerRegistry& registry) {
  registry.Add<SpatialTransformerLayer>("SpatialTransformer");
}

}  // namespace crema
