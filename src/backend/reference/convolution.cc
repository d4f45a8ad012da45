// Convolution as im2col and a matrix product, an image at a time, for any device, layout and type.
#include "backend/convolution.h"

#include "backend/convert.h"
#include "backend/launch.h"
#include "backend/reference/convolution_kernel.h"

namespace crema {
namespace {

MatrixView Transpose(MatrixView matrix) {
  matrix.transposed = !matrix.transposed;
  return matrix;
}

// For each group: output (filters × positions) = weights (filters × fan_in) · columns.
template <class T>
class ReferenceConvolution final : public ConvolutionOp {
 public:
  ReferenceConvolution(Device& device, const ConvolutionSpec& spec)
      : device_(device),
        spec_(spec),
        filters_(spec.out_channels / spec.groups),
        fan_in_(spec.fan_in()),
        positions_(spec.window.outputs()),
        weight_shape_{spec.out_channels, fan_in_} {}

  std::string name() const override { return "im2col"; }

  void Forward(const void* x, const Filter& filter, Stages /*prologue*/, Stages epilogue,
               void* y) override {
    const MatrixView weights = Weights(filter);
    // If y is also the epilogue's addend, the products go to scratch so as not to overwrite it.
    const bool adds_y = !epilogue.empty() && epilogue[0].addend == y;
    T* const scratch = Scratch(column_count() + (adds_y ? spec_.output().extent() : 0));
    T* const sums = adds_y ? scratch + column_count() : static_cast<T*>(y);
    for (int64_t image = 0; image < spec_.batch; ++image) {
      const MatrixView columns = Unfold(x, image, scratch);
      const MatrixView output = Output(sums, image);
      const Destination result{sums + spec_.output().Offset(image, 0, 0)};
      MatrixProduct product{filters_,
                            positions_,
                            fan_in_,
                            weights,
                            columns,
                            result,
                            output.stride,
                            dtype(),
                            dtype(),
                            spec_.groups,
                            output.batch_stride};
      if (output.transposed) {  // (W·C)ᵀ = Cᵀ·Wᵀ
        std::swap(product.rows, product.columns);
        product.a = Transpose(columns);
        product.b = Transpose(weights);
      }
      device_.Multiply(product);
    }
    ApplyStages(device_, epilogue, {dtype(), spec_.output(), sums, y, spec_.y_stride});
  }

  void BackwardData(const void* dy, const Filter& filter, Stages epilogue,
                    Destination dx) override {
    const MatrixView weights = Weights(filter);
    auto* columns = static_cast<R*>(device_.Scratch(column_count() * sizeof(R)));
    for (int64_t image = 0; image < spec_.batch; ++image) {
      device_.Multiply({fan_in_,
                        positions_,
                        filters_,
                        Transpose(weights),
                        Output(dy, image),
                        {columns},
                        positions_,
                        dtype(),
                        RealOf(dtype()),
                        spec_.groups,
                        fan_in_ * positions_});
      Sink<T> sink = dx.as<T>();
      sink.data += spec_.input().Offset(image, 0, 0);
      ForEach(device_, spec_.in_channels * spec_.window.inputs(),
              ColumnsToImage<T>{spec_.window, spec_.input(), column_maps(), columns, sink},
              spec_.window.taps());
    }
    ApplyStages(device_, epilogue, PointwiseOperands::InPlace(dtype(), spec_.input(), dx.data));
  }

  void BackwardFilter(const void* x, const void* dy, void* dw) override {
    for (int64_t image = 0; image < spec_.batch; ++image) {
      device_.Multiply({filters_,
                        fan_in_,
                        positions_,
                        Output(dy, image),
                        Transpose(Unfold(x, image, Scratch(column_count()))),
                        {dw, true},
                        fan_in_,
                        dtype(),
                        RealOf(dtype()),
                        spec_.groups,
                        filters_ * fan_in_});
    }
  }

  void BackwardBias(const void* dy, void* db) override {
    ForEachRow(device_, spec_.out_channels, spec_.batch * positions_,
               AddChannelSums<T>{spec_.output(), static_cast<const T*>(dy), static_cast<R*>(db)});
  }

 private:
  using R = Real<T>;

  DType dtype() const { return spec_.format.dtype; }
  FeatureMaps column_maps() const { return {1, spec_.groups * fan_in_, positions_, Layout::kNchw}; }
  int64_t column_count() const { return column_maps().count(); }

  MatrixView Weights(const Filter& filter) {
    const Tensor weights{const_cast<void*>(filter.weights), weight_shape_, RealOf(dtype())};
    return {WeightsAs(device_, weights, dtype(), filter.version, filter.cache), fan_in_, false,
            filters_ * fan_in_};
  }

  MatrixView Output(const void* y, int64_t image) const {
    const T* first = static_cast<const T*>(y) + spec_.output().Offset(image, 0, 0);
    if (spec_.format.layout == Layout::kNchw) {
      return {first, positions_, false, filters_ * positions_};
    }
    return {first, spec_.output().stride(), true, filters_};
  }

  T* Scratch(int64_t count) { return static_cast<T*>(device_.Scratch(count * sizeof(T))); }

  MatrixView Unfold(const void* x, int64_t image, T* columns) {
    const T* first = static_cast<const T*>(x) + spec_.input().Offset(image, 0, 0);
    ForEach(device_, column_count(),
            ImageToColumns<T>{spec_.window, spec_.input(), column_maps(), first, columns});
    return {columns, positions_, false, fan_in_ * positions_};
  }

  Device& device_;
  ConvolutionSpec spec_;
  int64_t filters_, fan_in_, positions_;
  Shape weight_shape_;
};

}  // namespace

std::unique_ptr<ConvolutionOp> PrepareConvolution(Device& device, const ConvolutionSpec& spec) {
  if (auto tuned = device.tuned() ? device.TunedConvolution(spec) : nullptr) return tuned;
  return VisitType(spec.format.dtype, [&]<class T>() -> std::unique_ptr<ConvolutionOp> {
    return std::make_unique<ReferenceConvolution<T>>(device, spec);
  });
}

}  // namespace crema
