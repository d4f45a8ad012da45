// The GPU as a device: which cards it opens, and what its memory and its queue promise.
#include <gtest/gtest.h>

#include <numeric>
#include <thread>

#include "tests/gpu/machine.h"
#include "tests/gpu/trial.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace crema::testing {
namespace {

Context Gpu(const char* precision = "fp32") {
  return Context::Create({.gpu = 0, .precision = ParsePrecision(precision)});
}

std::string ErrorOnCard(int capability, const char* precision = "fp32") {
  const ScopedVariable card("TEST_DEVICE_CAPABILITY", Text(capability));
  return ErrorOf([&] { Gpu(precision); });
}

TEST(GpuDevice, OpensEveryCardThatCudaSupports) {
  if (!IsOnTestDevice()) GTEST_SKIP();
  for (const int capability : {75, 80, 86, 89, 90, 100, 120})
    EXPECT_EQ(ErrorOnCard(capability), "no error") << capability;
}

TEST(GpuDevice, SaysWhyACardCannotBeUsed) {
  if (!IsOnTestDevice()) GTEST_SKIP();
  EXPECT_TRUE(Contains(ErrorOnCard(61), "compute capability 6.1, and CUDA 13 needs 7.5"));
  EXPECT_TRUE(Contains(ErrorOnCard(75, "bf16"), "bf16 needs compute capability 8.0"));
  EXPECT_EQ(ErrorOnCard(75, "fp16"), "no error");
  const ScopedVariable driver("TEST_DEVICE_OLD_DRIVER", "1");
  EXPECT_TRUE(Contains(ErrorOnCard(110), "update the driver"));
}

TEST(GpuDevice, LetsTheHostReuseWhatItUploaded) {
  const Context gpu = Gpu();
  // The larger is more than the device stages at once.
  for (const int count : {3, 5'000'001}) {
    std::vector<int> want(count);
    std::iota(want.begin(), want.end(), 1);
    std::vector<int> host = want;
    const Buffer buffer(*gpu.device, count * sizeof(int));
    gpu.device->Upload(buffer.data(), host.data(), buffer.bytes());
    std::ranges::fill(host, 0);
    gpu.device->Download(host.data(), buffer.data(), buffer.bytes());
    EXPECT_TRUE(host == want) << count;
  }
}

// A garbage collector may drop a blob at any time, on any thread.
TEST(GpuDevice, FreesMemoryWhileItRecords) {
  const Context gpu = Gpu();
  Device& device = *gpu.device;
  Buffer own(device, 64), others(device, 64);
  int value = 7;
  const Buffer cleared(device, sizeof value);
  device.Upload(cleared.data(), &value, sizeof value);
  const auto recording = device.Record([&] {
    std::jthread([&] { others = {}; }).join();
    own = {};
    device.Zero(cleared.data(), sizeof value);
  });
  recording->Replay();
  device.Download(&value, cleared.data(), sizeof value);
  EXPECT_EQ(value, 0);
}

// The channels are odd, so whatever follows one array of them in a buffer is misaligned.
TEST(GpuDevice, FoldsBatchNormIntoAnyNumberOfChannels) {
  const std::string text =
      InputText("x", {2, 3, 6, 6}) +
      LayerText("conv", "Convolution", "x", "y",
                "convolution_param { num_output: 5 kernel_size: 3 }") +
      LayerText("norm", "BatchNorm", "y", "y") + LayerText("relu", "ReLU", "y", "y") +
      LayerText("pool", "Pooling", "y", "z", "pooling_param { kernel_size: 2 }");
  const auto run = [&](const Context& context) {
    const auto net = MakeNet(text, context);
    RandomizeWeights(*net, 1);
    net->input("x").SetData(RandomValues(216, 2));
    net->Forward();
    return net->blob("z").GetData();
  };
  EXPECT_TRUE(Close(run(Gpu()), run(Context::Create({}))));
}

// An LSTM keeps its state in float32 in any net. Tensor cores show by their rounding.
TEST(GpuDevice, MultipliesFloat32OnTensorCoresUnlessItIsStrict) {
  if (!IsOnTestDevice()) GTEST_SKIP();
  for (const std::string precision : {"fp32", "tf32", "bf16", "fp16"}) {
    const Context gpu = Gpu(precision.c_str());
    float value = 1 + 0x1p-12F;
    const Buffer factor(*gpu.device, sizeof value), square(*gpu.device, sizeof value);
    gpu.device->Upload(factor.data(), &value, sizeof value);
    gpu.device->Multiply(
        {1, 1, 1, {factor.data(), 1}, {factor.data(), 1}, {square.data()}, 1, DType::kFloat32});
    gpu.device->Download(&value, square.data(), sizeof value);
    EXPECT_EQ(value > 1, precision == "fp32") << precision;
  }
}

}  // namespace
}  // namespace crema::testing
