// What cuDNN computes, by the definitions, so that the code around it runs on the test device.
#include "backend/cuda/cudnn/cudnn.h"

#include <cmath>

#include "core/math.h"
#include "tests/gpu/test_device/rules.h"
#include "tests/gpu/test_device/values.h"

namespace crema::cuda {
namespace {

using test_device::Values;

// What the descriptors of cudnn/convolution_graph.cc promise, and cuDNN's vector loads rely on.
constexpr size_t kPromisedAlignment = 16;

// Calls visit(x, filter, y) with the three indices of every multiplication.
template <class Visit>
void ForEachProduct(const ConvolutionSpec& spec, Visit visit) {
  const Window& window = spec.window;
  const int64_t inputs = spec.in_channels / spec.groups, outputs = spec.out_channels / spec.groups;
  for (int64_t y = 0; y < spec.output().count(); ++y) {
    const auto [image, filter, position] = spec.output().Locate(y);
    for (int tap = 0; tap < window.taps(); ++tap) {
      const int64_t source = window.Source(position, tap);
      for (int64_t c = 0; source >= 0 && c < inputs; ++c) {
        visit(spec.input().Offset(image, filter / outputs * inputs + c, source),
              (filter * window.taps() + tap) * inputs + c, y);
      }
    }
  }
}

void Solve(const ConvolutionProblem& problem, ConvolutionOperands operands) {
  const ConvolutionSpec& spec = problem.spec;
  const DType dtype = spec.format.dtype;
  const Values x{operands.x, dtype}, filter{operands.filter, dtype}, y{operands.y, dtype};
  std::vector<double> sums(problem.result_bytes() / SizeOf(dtype));
  ForEachProduct(spec, [&](int64_t i, int64_t w, int64_t o) {
    if (problem.product == ConvolutionProduct::kForward) sums[o] += x[i] * filter[w];
    if (problem.product == ConvolutionProduct::kData) sums[i] += y[o] * filter[w];
    if (problem.product == ConvolutionProduct::kFilter) sums[w] += y[o] * x[i];
  });
  const Values result{operands.result(problem.product), dtype};
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    if (problem.accumulate) sums[i] += result[i];
    if (spec.residual) sums[i] += Values{operands.residual, dtype}[i];
    if (spec.bias) sums[i] += Values{operands.bias, dtype}[i % spec.out_channels];
    result.Set(i, Rectify(sums[i], spec.relu_slope.value_or(1)));
  }
}

class DirectPlan final : public ConvolutionPlan {
 public:
  DirectPlan(const cudaStream_t& stream, const ConvolutionProblem& problem)
      : stream_(stream), problem_(problem) {}

  std::string name() const override { return "cuDNN stand-in"; }
  size_t workspace_bytes() const override { return 1000; }
  bool fuses_epilogue() const override { return problem_.has_epilogue(); }

  void Run(const ConvolutionOperands& operands, void* workspace) const override {
    test_device::RequireAligned(kPromisedAlignment, {operands.x, operands.filter, operands.y,
                                                     operands.bias, operands.residual, workspace});
    // As on a real GPU, fusing does not always pay. Time here is a count of the pieces of work.
    if (problem_.spec.bias && problem_.spec.window.taps() == 1) {
      for (int piece = 0; piece < 4; ++piece) test_device::Enqueue(stream_, [] {});
    }
    cudaMemsetAsync(workspace, 0xff, workspace_bytes(), stream_);
    test_device::Enqueue(stream_, [problem = problem_, operands] { Solve(problem, operands); });
  }

 private:
  const cudaStream_t& stream_;
  ConvolutionProblem problem_;
};

// The mean of term(index) over one channel.
template <class Term>
double MeanOver(const FeatureMaps& maps, int64_t channel, Term term) {
  double sum = 0;
  for (int64_t i = channel; i < maps.count(); i += maps.channels) sum += term(i);
  return sum / static_cast<double>(maps.batch * maps.positions);
}

class TestCudnn final : public Cudnn {
 public:
  std::string DescribeGpu() const override { return R"({"deviceName":"test device"})"; }
  void UseStream(cudaStream_t stream) override { stream_ = stream; }

  // Like the real one, it refuses some problems, so that the fallbacks run too.
  std::vector<std::unique_ptr<ConvolutionPlan>> Plans(const ConvolutionProblem& problem,
                                                      const DeviceOptions&, size_t) override {
    std::vector<std::unique_ptr<ConvolutionPlan>> plans;
    const ConvolutionSpec& spec = problem.spec;
    if (spec.relu_slope.value_or(0) == 0 && spec.window.width.pad <= spec.window.width.span()) {
      plans.push_back(std::make_unique<DirectPlan>(stream_, problem));
    }
    return plans;
  }

  void BatchNormForward(const NormalizationSpec& spec, const BatchNormArrays& a, const void* x,
                        void* y) override {
    test_device::RequireAligned(kPromisedAlignment, {x, y, a.scale, a.bias, a.mean, a.mean_copy,
                                                     a.inverse_deviation, a.unbiased_variance});
    test_device::Enqueue(stream_, [=, in = Values{x, spec.dtype}, out = Values{y, spec.dtype}] {
      const auto real = [&](const void* data) { return Values{data, RealOf(spec.dtype)}; };
      const FeatureMaps& maps = spec.maps;
      const auto count = static_cast<double>(maps.batch * maps.positions);
      for (int64_t c = 0; c < maps.channels; ++c) {
        const double mean = MeanOver(maps, c, [&](int64_t i) { return in[i]; });
        const double variance =
            MeanOver(maps, c, [&](int64_t i) { return std::pow(in[i] - mean, 2); });
        const double inverse = 1 / std::sqrt(variance + spec.eps);
        real(a.mean).Set(c, mean);
        real(a.inverse_deviation).Set(c, inverse);
        real(a.unbiased_variance).Set(c, variance * count / (count - 1));
        for (int64_t i = c; i < maps.count(); i += maps.channels) {
          out.Set(i, (in[i] - mean) * inverse * real(a.scale)[c] + real(a.bias)[c]);
        }
      }
    });
  }

  void BatchNormBackward(const NormalizationSpec& spec, const BatchNormArrays& a, const void* x,
                         const void* dy, Destination dx) override {
    test_device::RequireAligned(kPromisedAlignment, {x, dy, dx.data, a.dscale, a.dbias});
    test_device::Enqueue(stream_, [=, in = Values{x, spec.dtype}, g = Values{dy, spec.dtype}] {
      const auto real = [&](const void* data) { return Values{data, RealOf(spec.dtype)}; };
      const Values out{dx.data, spec.dtype};
      const FeatureMaps& maps = spec.maps;
      const auto count = static_cast<double>(maps.batch * maps.positions);
      for (int64_t c = 0; c < maps.channels; ++c) {
        const double inverse = real(a.inverse_deviation)[c];
        const auto normal = [&](int64_t i) { return (in[i] - real(a.mean)[c]) * inverse; };
        const double shift = MeanOver(maps, c, [&](int64_t i) { return g[i]; });
        const double tilt = MeanOver(maps, c, [&](int64_t i) { return g[i] * normal(i); });
        real(a.dbias).Set(c, shift * count);
        real(a.dscale).Set(c, tilt * count);
        for (int64_t i = c; i < maps.count(); i += maps.channels) {
          const double gradient = real(a.scale)[c] * inverse * (g[i] - shift - normal(i) * tilt);
          out.Set(i, dx.accumulate ? out[i] + gradient : gradient);
        }
      }
    });
  }

 private:
  cudaStream_t stream_ = nullptr;
};

}  // namespace

std::string Cudnn::Version() { return "none"; }

std::unique_ptr<Cudnn> Cudnn::Create() { return std::make_unique<TestCudnn>(); }

}  // namespace crema::cuda
