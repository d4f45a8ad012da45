// The real cuDNN builds plans for a described H100. That needs no GPU, and runs nothing.
#include <gtest/gtest.h>

#include <fstream>
#include <set>

#include "backend/cuda/convolution/unfolding.h"
#include "backend/cuda/cudnn/cudnn.h"
#include "backend/normalization.h"
#include "backend/pooling.h"
#include "io/proto/definitions.h"
#include "io/text_file.h"
#include "runtime/net.h"
#include "solvers/solver_nets.h"
#include "tests/gpu/machine.h"
#include "tests/gpu/windows.h"
#include "tests/support/random_choices.h"

namespace crema::cuda {
namespace {

// Notes the convolutions that a net prepares, and does no work.
class Listener final : public Device {
 public:
  Listener() : Device(/*tuned=*/true) {}

  std::unique_ptr<ConvolutionOp> TunedConvolution(const ConvolutionSpec& spec) override {
    convolutions.push_back(spec);
    return nullptr;
  }
  std::vector<ConvolutionSpec> convolutions;

  std::string name() const override { return "listener"; }
  bool is_host() const override { return false; }
  void Upload(void*, const void*, size_t) override {}
  void Download(void*, const void*, size_t) override {}
  void Zero(void*, size_t) override {}
  void Synchronize() override {}
  void* Scratch(size_t) override { return this; }
  void Launch(const KernelCall&) override {}
  void Multiply(const MatrixProduct&) override {}
  std::unique_ptr<NormalizationOp> TunedNormalization(const NormalizationSpec&) override {
    return nullptr;
  }
  std::unique_ptr<PoolingOp> TunedPooling(const PoolingSpec&) override { return nullptr; }
  bool TunedStages(Stages, const PointwiseOperands&) override { return false; }
  bool TunedConvert(const Tensor&, Format, Destination) override { return false; }
  std::unique_ptr<Feed> MakeFeed(int, size_t) override { return nullptr; }
  std::unique_ptr<Recording> Record(const std::function<void()>&) override { return nullptr; }

 private:
  void* Allocate(size_t) override { return this; }
  void Free(void*) override {}
};

struct Mode {
  const char* precision;
  DType dtype;
};

class CudnnPlans : public ::testing::TestWithParam<Mode>, protected RandomChoices {
 protected:
  std::vector<ConvolutionSpec> ConvolutionsOf(const NetDefinition& definition,
                                              bool backward) const {
    const auto listener = std::make_shared<Listener>();
    const Net net(definition, {listener, GetParam().dtype}, {.backward = backward});
    return listener->convolutions;
  }

  void ExpectPlan(const ConvolutionProblem& problem) {
    if (!seen_.insert(problem.key()).second) return;
    EXPECT_EQ(cudnn_->Plans(problem, options_, 1).size(), 1) << problem.key();
  }

  void ExpectPlansForEveryProduct(const ConvolutionSpec& spec) {
    const ConvolutionSpec unfolded = Unfolding::For(spec, options_.precision).unfolded;
    ExpectPlan(ConvolutionProblem::Bare(unfolded, ConvolutionProduct::kForward));
    ExpectPlan(ConvolutionProblem::Bare(unfolded, ConvolutionProduct::kFilter));
    ExpectPlan(ConvolutionProblem::Bare(spec, ConvolutionProduct::kData, /*accumulate=*/false));
    ExpectPlan(ConvolutionProblem::Bare(spec, ConvolutionProduct::kData, /*accumulate=*/true));
  }

  static NetDefinition Generated(const std::string& name) {
    NetDefinition net = NetDefinition::Read(CREMA_TESTS_BINARY_DIR "/gpu/" + name + ".prototxt");
    net.message.mutable_state()->set_phase(proto::TRAIN);
    return net;
  }

  DeviceOptions options_{.precision = ParsePrecision(GetParam().precision)};
  std::unique_ptr<Cudnn> cudnn_ = Cudnn::ForDescribedGpu(ReadText("tests/gpu/h100.json"));
  std::set<std::string> seen_;
};

TEST_P(CudnnPlans, ExistForTheConformanceCases) {
  std::ifstream cases(CREMA_TESTS_BINARY_DIR "/conformance/cases.txt");
  for (std::string name; cases >> name;) {
    SCOPED_TRACE(name);
    const std::string path = "tests/conformance/cases/" + name + ".prototxt";
    const bool is_solver = name.find("solver/") != std::string::npos;
    const NetDefinition net =
        is_solver ? NetsOf(SolverDefinition::Read(path), {})[0] : NetDefinition::Read(path);
    for (const ConvolutionSpec& spec : ConvolutionsOf(net, true)) ExpectPlansForEveryProduct(spec);
  }
  EXPECT_GT(seen_.size(), 80);
}

TEST_P(CudnnPlans, ExistForResNet50AndMobileNet) {
  for (const char* name : {"resnet50", "mobilenet"}) {
    for (const ConvolutionSpec& spec : ConvolutionsOf(Generated(name), true))
      ExpectPlansForEveryProduct(spec);
  }
  EXPECT_GT(seen_.size(), 120);
}

TEST_P(CudnnPlans, ExistWhenDeterministic) {
  options_.deterministic = true;
  for (const ConvolutionSpec& spec : ConvolutionsOf(Generated("resnet50"), true))
    ExpectPlansForEveryProduct(spec);
  EXPECT_GT(seen_.size(), 80);
}

TEST_P(CudnnPlans, FuseBiasAddAndReluForInference) {
  NetDefinition net = Generated("resnet50");
  net.message.mutable_state()->set_phase(proto::TEST);
  for (const ConvolutionSpec& spec : ConvolutionsOf(net, false)) {
    if (spec.relu_slope)
      ExpectPlan({Unfolding::For(spec, options_.precision).unfolded, ConvolutionProduct::kForward});
  }
  EXPECT_GT(seen_.size(), 15);
}

// The operations' tests expect no fallback for these.
TEST_P(CudnnPlans, ExistForEveryOrdinaryWindow) {
  while (seen_.size() < 200) {
    const int groups = OneOf({1, 1, 2, 8});
    const ConvolutionSpec spec{.batch = Between(1, 3),
                               .in_channels = groups * OneOf({1, 3, 8}),
                               .out_channels = groups * OneOf({1, 2, 16}),
                               .groups = groups,
                               .window = RandomWindow(),
                               .format = {GetParam().dtype, Layout::kChannelsLast}};
    if (testing::IsOrdinary(spec)) ExpectPlansForEveryProduct(spec);
  }
}

TEST(CudnnEngines, AreCompiledForLargeDepthwiseConvolutionsOnly) {
  const auto cudnn = Cudnn::ForDescribedGpu(ReadText("tests/gpu/h100.json"));
  const auto first_is_compiled = [&](int batch) {
    const WindowAxis axis{56, 56, 3, 1, 1, 1, 1};
    const ConvolutionSpec spec{
        batch, 128, 128, 128, {{}, axis, axis}, {DType::kBFloat16, Layout::kChannelsLast}};
    const auto plans =
        cudnn->Plans({spec, ConvolutionProduct::kForward}, {.precision = Precision::kBFloat16}, 1);
    return plans.at(0)->name().find("compiled") != std::string::npos;
  };
  EXPECT_TRUE(first_is_compiled(64));
  EXPECT_FALSE(first_is_compiled(1));
  const testing::ScopedVariable disabled("CREMA_DISABLE", "graphs,compiled_engines");
  EXPECT_FALSE(first_is_compiled(64));
}

TEST(CudnnEngines, DescribeTheirGpuInTheFormThatIsReadBack) {
  const std::string json = Cudnn::ForDescribedGpu(ReadText("tests/gpu/h100.json"))->DescribeGpu();
  EXPECT_NE(json.find("H100"), std::string::npos);
  EXPECT_EQ(Cudnn::ForDescribedGpu(json)->DescribeGpu(), json);
}

INSTANTIATE_TEST_SUITE_P(, CudnnPlans,
                         ::testing::Values(Mode{"fp32", DType::kFloat32},
                                           Mode{"tf32", DType::kFloat32},
                                           Mode{"bf16", DType::kBFloat16},
                                           Mode{"fp16", DType::kFloat16},
                                           Mode{"fp64", DType::kFloat64}),
                         [](const auto& info) { return info.param.precision; });

}  // namespace
}  // namespace crema::cuda
