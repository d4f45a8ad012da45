#include <cstdlib>
#include <thread>

#include "backend/weight_cache.h"
#include "crema/crema.h"
#include "io/files.h"
#include "runtime/weights/weights_file.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

Options TestOptions(std::vector<std::string> keep = {}) {
  return {.gpu = std::getenv("CREMA_TEST_GPU") ? std::optional(0) : std::nullopt,
          .threads = 2,
          .keep = std::move(keep)};
}

std::vector<float> FloatsOf(const Values& values) { return {values.begin(), values.end()}; }
Values ValuesOf(const Array& array) { return {array.values.begin(), array.values.end()}; }

class Sessions : public ::testing::Test {
 protected:
  Sessions() {
    RandomizeWeights(*reference_, 1);
    SaveWeights(*reference_, folder_.Path("weights"));
  }

  Network Load() const {
    return Network::Load(folder_.Write("net", text_), folder_.Path("weights"),
                         TestOptions({"conv"}));
  }

  Values Expected(const Shape& shape, const Values& input) const {
    reference_->input("x").Reshape(shape);
    reference_->input("x").SetData(input);
    reference_->Forward();
    return reference_->blob("y").GetData();
  }

  const std::string text_ =
      InputText("x", {1, 16, 8, 8}) +
      LayerText("conv", "Convolution", "x", "conv",
                "convolution_param { num_output: 16 kernel_size: 3 pad: 1 }") +
      LayerText("norm", "BatchNorm", "conv", "conv") + LayerText("relu", "ReLU", "conv", "conv") +
      LayerText("pair", "SeparableConvolution", "conv", "pair",
                "convolution_param { num_output: 16 kernel_size: 1 }") +
      LayerText("batch", "BatchNorm", "pair", "y", "batch_norm_param { use_global_stats: false }");
  const std::unique_ptr<Net> reference_ = MakeNet(text_, TestContext({.optimize = false}));
  const ScratchFolder folder_;
};

TEST_F(Sessions, RunFromFilesOrMemoryAndOutliveTheirNetwork) {
  const Values input = RandomValues(2 * 16 * 5 * 7, 2);
  const std::string saved_on_windows = "\xef\xbb\xbf" + text_ + "\r\n";
  Session from_files(Load());
  Session from_memory(Network::FromMemory(
      saved_on_windows, ReadFile(folder_.Path("weights"), 1 << 20), TestOptions()));
  for (Session* session : {&from_files, &from_memory}) {
    session->Set("x", FloatsOf(input), {2, 16, 5, 7});
    session->Run();
    EXPECT_EQ(session->Get("y").shape, Dims({2, 16, 5, 7}));
    EXPECT_TRUE(Close(ValuesOf(session->Get("y")), Expected({2, 16, 5, 7}, input), 1e-4));
  }
  EXPECT_EQ(from_files.Get("conv").values.size(), input.size());
  EXPECT_EQ(Load().inputs(), std::vector<std::string>{"x"});
  EXPECT_EQ(Load().shape("y"), Dims({1, 16, 8, 8}));
}

TEST_F(Sessions, ReadABoundBufferAtEachRunAndLetItGo) {
  Session session(Load());
  std::vector<float> unaligned(1 + 16 * 9);
  const std::span buffer = std::span(unaligned).subspan(1);
  session.Bind("x", buffer, {1, 16, 3, 3});
  for (const int seed : {3, 4}) {
    const Values input = RandomValues(16 * 9, seed);
    std::ranges::copy(input, buffer.begin());
    session.Run();
    EXPECT_TRUE(Close(ValuesOf(session.Get("y")), Expected({1, 16, 3, 3}, input), 1e-4));
  }
  const std::vector<float> before = unaligned;
  session.Set("x", FloatsOf(RandomValues(16 * 9, 5)));
  session.Run();
  EXPECT_EQ(unaligned, before);
  EXPECT_TRUE(
      Close(ValuesOf(session.Get("y")), Expected({1, 16, 3, 3}, RandomValues(16 * 9, 5)), 1e-4));
}

TEST_F(Sessions, SayWhatIsWrongAndGoOn) {
  Session session(Load());
  EXPECT_EQ(ErrorOf([&] { session.Run(); }), "the input \"x\" was never set");
  EXPECT_TRUE(Contains(ErrorOf([&] { session.Get("y"); }), "no values until a Run"));
  EXPECT_TRUE(Contains(ErrorOf([&] { session.Set("x", std::vector<float>(3)); }),
                       "needs 1024 values, not 3"));
  session.Set("x", std::vector<float>(4), {1, 1, 2, 2});
  EXPECT_TRUE(Contains(ErrorOf([&] { session.Run(); }), "net:2: layer \"conv\""));
  session.Set("x", std::vector<float>(64), {1, 16, 2, 2});
  session.Run();
  EXPECT_TRUE(Contains(ErrorOf([&] { session.Get("pair"); }), "`keep`"));
  EXPECT_TRUE(Contains(ErrorOf([&] { Network::FromMemory(text_, ""); }),
                       "has weights, but none were given"));
}

TEST_F(Sessions, DoNotRepeatTheirNetworksWarnings) {
  std::optional<Network> network;
  EXPECT_TRUE(Contains(WarningsOf([&] { network = Load(); }), "use_global_stats is false"));
  EXPECT_EQ(WarningsOf([&] { const Session session(*network); }), "");
}

TEST_F(Sessions, RunOneNetworkOnFourThreads) {
  const Network network = Load();
  std::array<std::vector<Values>, 4> results;
  const auto shape_of = [](int thread, int run) {
    return Shape{1 + run % 2, 16, 4 + 6 * ((thread + run) % 3), 9};
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (int thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&, thread] {
        Session session(network);
        for (int run = 0; run < 6; ++run) {
          const Shape shape = shape_of(thread, run);
          session.Set("x", FloatsOf(RandomValues(shape.count(), thread)), shape.sizes());
          session.Run();
          results[thread].push_back(ValuesOf(session.Get("y")));
        }
      });
    }
  }
  for (int thread = 0; thread < 4; ++thread) {
    for (int run = 0; run < 6; ++run) {
      const Shape shape = shape_of(thread, run);
      EXPECT_TRUE(
          Close(results[thread][run], Expected(shape, RandomValues(shape.count(), thread)), 1e-4));
    }
  }
}

TEST(SharedCopies, AreMadeOnceForAllDevices) {
  const auto shared = std::make_shared<SharedCopies>(TestContext().device);
  int fills = 0;
  const auto get = [&](uint64_t version) {
    const Context context = TestContext();
    context.device->shared_copies = shared;
    return WeightCache().Get(*context.device, "packed", 64, version, [&](void*) { ++fills; });
  };
  EXPECT_EQ(get(1), get(1));
  EXPECT_NE(get(1), get(2));
  EXPECT_EQ(fills, 2);
}

// y = w·x, as a Scale layer with one weight is.
class Gain : public CustomLayer {
 public:
  explicit Gain(const Config& config) {
    if (config.settings == "refuse") throw std::invalid_argument("as asked");
  }
  Shapes Infer(const std::vector<Dims>& bottoms) const override { return {bottoms, {Dims()}}; }
  void Forward(const ForwardArrays& a) override {
    for (size_t i = 0; i < a.tops[0].values.size(); ++i)
      a.tops[0].values[i] = a.weights[0].values[0] * a.bottoms[0].values[i];
  }
};

class LearnedGain final : public Gain {
 public:
  using Gain::Gain;
  void Backward(const BackwardArrays& a) override {
    const std::span<const float> dy = a.top_gradients[0].values;
    for (size_t i = 0; i < dy.size(); ++i) {
      a.weight_gradients[0].values[0] += dy[i] * a.bottoms[0].values[i];
      if (!a.bottom_gradients[0].values.empty())
        a.bottom_gradients[0].values[i] += dy[i] * a.weights[0].values[0];
    }
  }
};

class Trainers : public ::testing::Test {
 protected:
  Trainers() {
    RegisterLayer<Gain>("Gain");
    RegisterLayer<LearnedGain>("LearnedGain");
  }

  // Two layers of this type in a row, beside a shortcut.
  Trainer Make(const std::string& type, const std::string& settings) const {
    folder_.Write("net", InputText("x", {2, 3}) + LayerText("a", type, "x", "a", settings) +
                             LayerText("b", type, "a", "b", settings) +
                             LayerText("loss", "EuclideanLoss", "a b", "loss"));
    Trainer trainer(folder_.Write("run",
                                  "net: 'net' base_lr: 0.01 lr_policy: 'fixed' momentum: 0.5 "
                                  "max_iter: 6 test_iter: 1 test_interval: 3"),
                    TestOptions());
    trainer.Set("x", FloatsOf(RandomValues(12, 1)), {4, 3});
    return trainer;
  }
  Trainer MakeUsual() const {
    return Make("Scale", "scale_param { num_axes: 0 filler { value: 2 } }");
  }

  static Values WeightsOf(Trainer& trainer) {
    return {trainer.Weights("a")[0].values[0], trainer.Weights("b")[0].values[0]};
  }

  const ScratchFolder folder_;
};

TEST_F(Trainers, CallBackStopAndRestore) {
  Trainer unbroken = MakeUsual(), trainer = MakeUsual();
  unbroken.Step(6);
  std::string heard, state;
  trainer.set_callbacks(
      {.on_step =
           [&](int iteration, double loss) {
             heard += Text("step", iteration, ' ');
             EXPECT_EQ(loss, trainer.loss());
             if (iteration == 4) trainer.Stop();
           },
       .on_test =
           [&](int iteration, int, const Trainer::Scores& scores) {
             heard += Text("test", iteration, scores.begin()->first, ' ');
           },
       .on_snapshot = [&](const std::string&, const std::string& path) { state = path; }});
  EXPECT_FALSE(trainer.Solve());
  EXPECT_EQ(heard, "test0loss step1 step2 step3 test3loss step4 ");
  EXPECT_TRUE(Close(ValuesOf(trainer.Get("loss")), {trainer.loss()}));

  Trainer later = MakeUsual();
  later.Weights("a")[0].values[0] = 1e30f;
  EXPECT_TRUE(Contains(ErrorOf([&] { later.Step(); }), "diverged"));
  later.Restore(state);
  EXPECT_EQ(later.iteration(), 4);
  EXPECT_TRUE(later.Solve());
  EXPECT_EQ(WeightsOf(later), WeightsOf(unbroken));
}

TEST_F(Trainers, TrainACustomLayerLikeTheBuiltInOne) {
  Trainer usual = MakeUsual(), custom = Make("LearnedGain", "custom_param { filler { value: 2 } }");
  usual.Step(5);
  custom.Step(5);
  EXPECT_LT(WeightsOf(usual)[1], 1.9);
  EXPECT_TRUE(Close(WeightsOf(custom), WeightsOf(usual)));
}

TEST_F(Trainers, NameTheCustomLayerThatFails) {
  EXPECT_TRUE(Contains(ErrorOf([&] { Make("Gain", "custom_param { settings: 'refuse' }"); }),
                       "net:2: layer \"a\": as asked"));
  EXPECT_TRUE(Contains(ErrorOf([&] { Make("Gain", "").Step(); }), "layer \"b\": has no Backward"));
  EXPECT_TRUE(Contains(ErrorOf([] { RegisterLayer<Gain>("ReLU"); }), "is built in"));
  EXPECT_TRUE(
      Contains(ErrorOf([&] { LoadPlugin(folder_.Path("net")); }), "cannot load the plugin"));
}

}  // namespace
}  // namespace crema::testing
