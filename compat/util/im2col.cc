#include "caffe/util/im2col.hpp"

#include "backend/launch.h"
#include "backend/reference/convolution_kernel.h"
#include "caffe/util/math_functions.hpp"
#include "compat/mode.h"
#include "core/check.h"

namespace caffe::detail {
namespace {

struct Geometry {
  int channels;
  crema::Window window;
};

Geometry GeometryOf(const Unfolding& sizes) {
  const int axes = sizes.axes;
  crema::Require(axes >= 0 && axes <= crema::Window::kMaxAxes, "im2col takes up to ",
                 crema::Window::kMaxAxes, " spatial axes, not ", axes);
  const auto read = [&](const int* values, int index) {
    int value = 0;
    sizes.are_on_host ? void(value = values[index])
                      : CopyBytes(&value, values + index, sizeof value);
    return value;
  };
  Geometry geometry{read(sizes.image, 0)};
  const std::array all = {&geometry.window.depth, &geometry.window.height, &geometry.window.width};
  for (int i = 0; i < axes; ++i) {
    crema::WindowAxis& axis = *all[all.size() - axes + i];
    axis = {.input = read(sizes.image, i + 1),
            .kernel = read(sizes.kernel, i),
            .stride = read(sizes.stride, i),
            .dilation = read(sizes.dilation, i),
            .pad = read(sizes.pad, i)};
    crema::Require(axis.stride > 0, "im2col cannot take a stride of ", axis.stride);
    axis.output = static_cast<int>((axis.input + 2 * axis.pad - axis.span()) / axis.stride + 1);
  }
  return geometry;
}

// Calls visit(row, source, x_tap) for each row of outputs, of each channel and kernel tap. `row` is
// the row's offset in the column matrix, and `source` is the offset of the image row that it reads,
// or -1 in the padding. The portable kernels compute each element's position separately, which on
// the CPU is many times slower.
template <class Visit>
void ForEachRow(const Geometry& geometry, Visit visit) {
  const auto& [depth, height, width] = geometry.window;
  int64_t row = 0;
  for (int64_t channel = 0; channel < geometry.channels; ++channel) {
    for (int tap = 0; tap < geometry.window.taps(); ++tap) {
      const int tap_row = tap / width.kernel;
      for (int out = 0; out < depth.output * height.output; ++out, row += width.output) {
        const int z = depth.Source(out / height.output, tap_row / height.kernel);
        const int y = height.Source(out % height.output, tap_row % height.kernel);
        const int64_t source = ((channel * depth.input + z) * height.input + y) * width.input;
        visit(row, depth.Contains(z) && height.Contains(y) ? source : -1, tap % width.kernel);
      }
    }
  }
}

template <typename Dtype>
void FoldOnHost(bool to_columns, const Geometry& geometry, const Dtype* from, Dtype* to) {
  const crema::WindowAxis width = geometry.window.width;
  if (!to_columns) std::fill_n(to, geometry.channels * geometry.window.inputs(), 0);
  ForEachRow(geometry, [&](int64_t row, int64_t source, int tap) {
    for (int out = 0; out < width.output; ++out) {
      const int x = width.Source(out, tap);
      const bool is_inside = source >= 0 && width.Contains(x);
      if (to_columns) {
        to[row + out] = is_inside ? from[source + x] : 0;
      } else if (is_inside) {
        to[source + x] += from[row + out];
      }
    }
  });
}

template <typename Dtype>
void FoldOnGpu(bool to_columns, const Geometry& geometry, const Dtype* from, Dtype* to) {
  crema::Require(WantsUsableGpu(), "im2col on a GPU needs Caffe::set_mode(Caffe::GPU), and a GPU");
  const std::shared_ptr<crema::Device> gpu = DeviceForBlob();
  const crema::Window& window = geometry.window;
  const crema::FeatureMaps image{1, geometry.channels, window.inputs(), crema::Layout::kNchw};
  const crema::FeatureMaps columns{1, image.channels * window.taps(), window.outputs(),
                                   image.layout};
  AwaitProgram(*gpu);
  if (to_columns) {
    crema::ForEach(*gpu, columns.count(),
                   crema::ImageToColumns<Dtype>{window, image, columns, from, to});
  } else {
    crema::ForEach(*gpu, image.count(),
                   crema::ColumnsToImage<Dtype>{window, image, columns, from, {to, false}});
  }
  gpu->Synchronize();
}

}  // namespace

template <typename Dtype>
void RunFold(Fold fold, const Unfolding& sizes, const Dtype* from, Dtype* to) {
  const bool to_columns = fold == Fold::kToColumns || fold == Fold::kToColumnsOnGpu;
  const bool on_host = fold == Fold::kToColumns || fold == Fold::kToImage;
  on_host ? FoldOnHost(to_columns, GeometryOf(sizes), from, to)
          : FoldOnGpu(to_columns, GeometryOf(sizes), from, to);
}

template void RunFold(Fold, const Unfolding&, const float*, float*);
template void RunFold(Fold, const Unfolding&, const double*, double*);

}  // namespace caffe::detail
