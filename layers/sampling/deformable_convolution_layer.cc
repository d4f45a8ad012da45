#include "graph/layer_registry.h"
#include "layers/sampling/sampler.h"
#include "layers/vision/window_settings.h"
#include "ops/channels.h"
#include "ops/dense.h"

namespace crema {
namespace {

using DeformableSettings = proto::DeformableConvolutionParameter;

// Reparses the settings as a ConvolutionParameter, whose shared fields have the same numbers.
WindowSettings WindowOf(const DeformableSettings& settings) {
  proto::ConvolutionParameter plain;
  plain.ParseFromString(settings.SerializeAsString());
  return WindowSettings::From(plain);
}

// A convolution whose taps are moved by the second bottom, (N, deformable_group·taps·2, H', W').
// One image at a time, it samples all the taps into a matrix, and multiplies the filters by that.
class DeformableConvolutionLayer final : public SimpleLayer {
 public:
  explicit DeformableConvolutionLayer(const LayerConfig& config)
      : settings_(config.Get<DeformableSettings>()),
        window_(WindowOf(settings_)),
        weight_filler_(settings_.weight_filler(), "weight_filler"),
        bias_filler_(settings_.bias_filler(), "bias_filler"),
        outputs_(FieldInRange("num_output", settings_.num_output(), 1, INT_MAX)),
        groups_(settings_.group()) {
    config.RequireBottoms(2, 2);
    config.RequireTops(1, 1);
    RequireField(window_.kernel.given(), "kernel_size", "is missing");
    RequireField(groups_ > 0 && outputs_ % groups_ == 0, "group", groups_,
                 " does not divide num_output ", outputs_);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    RequireImages(x);
    const SamplerGeometry g = GeometryOf(x);
    RequireField(x[1] % groups_ == 0, "group", groups_, " does not divide the bottom's ", x[1],
                 " channels");
    RequireField(g.groups > 0 && x[1] % g.groups == 0, "deformable_group", g.groups,
                 " does not divide the bottom's ", x[1], " channels");
    const WindowAxis &rows = g.window.height, &columns = g.window.width;
    const Shape y{x[0], outputs_, rows.output, columns.output},
        filter{outputs_, x[1] / groups_, rows.kernel, columns.kernel};
    const Shape offsets = y.With(1, g.groups * g.window.taps() * 2);
    Require(bottoms[1] == offsets, "the offsets need the shape ", offsets, ", but are ",
            bottoms[1]);
    Signature signature{{y}, {{filter, weight_filler_}}, y.count() * filter.count(1)};
    if (settings_.bias_term()) signature.weights.push_back({{outputs_}, bias_filler_});
    return signature;
  }

  Traits traits(std::span<const Shape>) const override { return {.backward_tops = Reads::kNone}; }

  // The im2col matrix of one image: one for Forward, and another for Backward.
  std::vector<Workspace> Workspaces(const Frame& f) const override {
    const SamplerGeometry g = GeometryOf(f.bottoms[0].shape);
    std::vector<Workspace> matrices = {
        {{g.channels, g.points()}, f.tops[0].dtype, Workspace::kForward}};
    if (f.backward) matrices.push_back({matrices[0].shape, f.tops[0].dtype, Workspace::kBackward});
    return matrices;
  }

  void Forward(const Frame& f) const override {
    const Tensor &y = f.tops[0], &matrix = f.workspaces[0];
    const Dense product = ProductOf(f);
    VisitReal(y.dtype, [&]<class T>() {
      for (int64_t n = 0; n < y.shape[0]; ++n) {
        SamplerOf<T>(f, n).Forward(matrix.as<T>());
        for (int64_t g = 0; g < groups_; ++g) {
          product.Forward(f.device, Part<T>(f.weights[0], g, groups_), Part<T>(matrix, g, groups_),
                          {Part<T>(y, n * groups_ + g, y.shape[0] * groups_)});
        }
      }
    });
    if (settings_.bias_term()) AddBias(f.device, ChannelsOf(y), y, f.weights[1].data, y);
  }

  void Backward(const Frame& f) const override {
    const Tensor &dy = f.top_diffs[0], &matrix = f.workspaces[1], &w = f.weights[0];
    if (settings_.bias_term()) SumBiasGradient(f.device, ChannelsOf(dy), f.weight_diff(1), dy);
    const Tensor dw{f.weight_diffs[0], w.shape};
    const Tensor dx{Cleared(f.device, f.bottom_diffs[0], f.bottoms[0].bytes()).data,
                    f.bottoms[0].shape};
    const Tensor doffsets{f.bottom_diffs[1].data, f.bottoms[1].shape};
    const Dense product = ProductOf(f);
    const int64_t images = dy.shape[0];
    VisitReal(dy.dtype, [&]<class T>() {
      for (int64_t n = 0; n < images; ++n) {
        const ImageSampler<T> sampler = SamplerOf<T>(f, n);
        if (dw.data) sampler.Forward(matrix.as<T>());
        for (int64_t g = 0; g < groups_; ++g) {
          const T* own_dy = Part<T>(dy, n * groups_ + g, images * groups_);
          T* taps = Part<T>(matrix, g, groups_);
          product.BackwardData(f.device, own_dy, taps,
                               {Part<T>(dw, g, groups_), /*accumulate=*/true});
          if (dx.data || doffsets.data)
            product.BackwardWeights(f.device, Part<T>(w, g, groups_), own_dy, {taps});
        }
        sampler.Backward(matrix.as<T>(), Part<T>(dx, n, images),
                         {Part<T>(doffsets, n, images), f.bottom_diffs[1].accumulate});
      }
    });
  }

 private:
  // Returns part number `index` of a tensor's equal parts, or null if the tensor has no data.
  template <class T>
  static T* Part(const Tensor& tensor, int64_t index, int64_t parts) {
    return tensor.data ? tensor.as<T>() + tensor.count() / parts * index : nullptr;
  }

  SamplerGeometry GeometryOf(const Shape& x) const {
    return {1, x[1], settings_.deformable_group(), window_.Over(x.Slice(2, 4), Rounding::kDown),
            Border::kRepeats};
  }

  template <class T>
  ImageSampler<T> SamplerOf(const Frame& f, int64_t image) const {
    const Shape& x = f.bottoms[0].shape;
    return {f.device, GeometryOf(x), Part<T>(f.bottoms[0], image, x[0]),
            Part<T>(f.bottoms[1], image, x[0])};
  }

  // The matrix product for one group of one image. The filters act as Dense's input rows, and the
  // im2col matrix as its weights.
  Dense ProductOf(const Frame& f) const {
    return {outputs_ / groups_, f.weights[0].shape.count(1), f.tops[0].shape.count(2),
            f.tops[0].dtype, /*transposed=*/true};
  }

  DeformableSettings settings_;
  WindowSettings window_;
  Filler weight_filler_, bias_filler_;
  int64_t outputs_, groups_;
};

}  // namespace

void RegisterDeformableConvolutionLayer(LayerRegistry& registry) {
  registry.Add<DeformableConvolutionLayer>("DeformableConvolution");
}

}  // namespace crema
