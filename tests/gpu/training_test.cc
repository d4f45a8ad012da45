// Whole training runs on the GPU, against the CPU's.
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <future>

#include "backend/gpu_module.h"
#include "distributed/thread_group.h"
#include "io/db/database.h"
#include "solvers/solver.h"
#include "tests/gpu/machine.h"
#include "tests/gpu/trial.h"
#include "tests/support/expect.h"

namespace crema::testing {
namespace {

constexpr int kSteps = 12;
constexpr int kRecords = 50, kSide = 14, kClasses = 4;

std::string Unit(const std::string& bottom, const std::string& top, const std::string& window,
                 const std::string& engine) {
  const std::string in_place = Text("bottom: '", top, "' top: '", top, "'");
  return Text("layer { name: '", top, "' type: 'Convolution' bottom: '", bottom, "' top: '", top,
              "' convolution_param { num_output: 16 ", window, " bias_term: false engine: ", engine,
              " weight_filler { type: 'xavier' } } }\n", "layer { name: '", top,
              "_norm' type: 'BatchNorm' ", in_place, " batch_norm_param { engine: ", engine,
              " } }\n", "layer { name: '", top, "_scale' type: 'Scale' ", in_place,
              " scale_param { bias_term: true } }\n");
}

class GpuTraining : public ::testing::Test {
 protected:
  // An image's class decides which of its quarters is bright.
  GpuTraining() {
    DatabaseWriter database(folder_ + "/db");
    proto::Datum datum;
    datum.set_channels(3);
    datum.set_height(kSide);
    datum.set_width(kSide);
    for (int record = 0; record < kRecords; ++record) {
      std::string pixels;
      for (int i = 0; i < 3 * kSide * kSide; ++i) {
        const bool bright = i * kClasses / (3 * kSide * kSide) == record % kClasses;
        pixels += static_cast<char>(Random(record).Bits(i) % 128 + (bright ? 127 : 0));
      }
      datum.set_data(pixels);
      datum.set_label(record % kClasses);
      database.Put(Text(100 + record), datum.SerializeAsString());
    }
    database.Finish();
  }
  ~GpuTraining() override { std::filesystem::remove_all(folder_); }

  // A residual net with a layer of every kind that training on a GPU must capture.
  SolverDefinition Definition(const std::string& settings = "",
                              const std::string& engine = "DEFAULT", int classes = kClasses) const {
    return SolverDefinition::Parse(Text(
        "base_lr: 0.01 lr_policy: 'inv' gamma: 0.1 power: 1 momentum: 0.9 weight_decay: 0.001 ",
        "random_seed: 5 average_loss: 4 max_iter: ", kSteps, " snapshot_prefix: '", folder_,
        "/run' ", settings, "\nnet_param {\n",
        "layer { name: 'data' type: 'Data' top: 'data' top: 'label' data_param { source: '",
        folder_,
        "/db' batch_size: 8 prefetch: 2 } transform_param { crop_size: 12 mirror: true mean_value: "
        "96 scale: 0.02 } }\n",
        Unit("data", "a", "kernel_size: 3 stride: 2 pad: 1", engine),
        "layer { name: 'a_tanh' type: 'TanH' bottom: 'a' top: 'a' }\n",
        Unit("a", "b", "kernel_size: 3 pad: 1", engine), R"(
        layer { name: 'sum' type: 'Eltwise' bottom: 'a' bottom: 'b' top: 'sum' }
        layer { name: 'relu' type: 'ReLU' bottom: 'sum' top: 'sum' }
        layer { name: 'both' type: 'Concat' bottom: 'a' bottom: 'sum' top: 'both' }
        layer { name: 'lrn' type: 'LRN' bottom: 'both' top: 'both' lrn_param { alpha: 0.01 } }
        layer { name: 'pool' type: 'Pooling' bottom: 'both' top: 'pool' pooling_param { kernel_size: 3 stride: 2 } }
        layer { name: 'drop' type: 'Dropout' bottom: 'pool' top: 'pool' dropout_param { dropout_ratio: 0.2 } }
        layer { name: 'scores' type: 'InnerProduct' bottom: 'pool' top: 'scores'
                inner_product_param { num_output: )",
        classes, R"( weight_filler { type: 'xavier' } } }
        layer { name: 'loss' type: 'SoftmaxWithLoss' bottom: 'scores' bottom: 'label' top: 'loss' }
        })"));
  }

  static Context Gpu(const char* precision = "fp32", bool deterministic = false) {
    return Context::Create(
        {.gpu = 0, .precision = ParsePrecision(precision), .deterministic = deterministic});
  }

  static std::vector<double> WeightsOf(Solver& solver, bool learned) {
    std::vector<double> all;
    for (const Weight& weight : solver.net().model().weights) {
      if (weight.learned == learned)
        std::ranges::copy(weight.blob->GetData(), std::back_inserter(all));
    }
    return all;
  }

  struct Outcome {
    std::vector<double> change, statistics;
    double loss;
  };

  Outcome Finish(Solver& solver) {
    const std::vector<double> start = WeightsOf(solver, true);
    solver.Solve(silent_);
    Outcome outcome{WeightsOf(solver, true), WeightsOf(solver, false), solver.SmoothedLoss()};
    for (size_t i = 0; i < start.size(); ++i) outcome.change[i] -= start[i];
    return outcome;
  }

  Outcome Train(const SolverDefinition& definition, const Context& context) {
    Solver solver(definition, context);
    return Finish(solver);
  }

  static void ExpectNear(const Outcome& got, const Outcome& want, double tolerance) {
    EXPECT_LE(RelativeError(got.change, want.change), tolerance);
    EXPECT_LE(RelativeError(got.statistics, want.statistics), tolerance);
    EXPECT_NEAR(got.loss, want.loss, tolerance);
  }

  std::string folder_ = Text(::testing::TempDir(), "crema-gpu-", getpid());
  Context cpu_ = Context::Create({});
  SolverObserver silent_;
};

// Rounding flips a few rectifiers and maxima, so the error grows as the root of the precision.
TEST_F(GpuTraining, FollowsTheCpuInEveryPrecision) {
  const Outcome want = Train(Definition(), cpu_);
  EXPECT_LT(want.loss, 0.3);
  for (const auto& [precision, tolerance] :
       {std::pair{"fp32", 1e-3}, {"fp64", 1e-3}, {"tf32", 0.05}, {"fp16", 0.05}, {"bf16", 0.15}}) {
    SCOPED_TRACE(precision);
    ExpectNear(Train(Definition(), Gpu(precision)), want, tolerance);
  }
}

// A lone GPU is a job too, so this reaches NCCL on any machine. The first steps, and the first
// test, allocate between their collectives.
TEST_F(GpuTraining, OnAllGpusWithNcclFollowsAsManyCpuRanks) {
  const auto train = [&](bool on_gpus) {
    std::vector<std::future<Outcome>> ranks;
    for (const std::shared_ptr<Group>& rank : MakeThreadGroup(GpuModule::Get().Count())) {
      ranks.push_back(std::async(std::launch::async, [&, rank] {
        Context context = Context::Create(
            {.gpu = on_gpus ? std::optional(rank->rank()) : std::nullopt, .threads = 1});
        context.Join(rank);
        Outcome outcome =
            Train(Definition("test_iter: 2 test_interval: 5 test_initialization: false"), context);
        EXPECT_EQ(context.reducer->name(), on_gpus ? "NCCL" : "host memory");
        return outcome;
      }));
    }
    Outcome first = ranks[0].get();
    for (size_t rank = 1; rank < ranks.size(); ++rank)
      EXPECT_EQ(ranks[rank].get().change, first.change);
    return first;
  };
  ExpectNear(train(true), train(false), 1e-3);
}

TEST_F(GpuTraining, FollowsTheCpuWithEveryEngine) {
  const Outcome want = Train(Definition(), cpu_);
  for (const char* engine : {"CAFFE", "CUDNN"})
    ExpectNear(Train(Definition("", engine), Gpu()), want, 1e-3);
  ExpectNear(Train(Definition(), Context::Create({.gpu = 0, .optimize = false})), want, 1e-3);
}

TEST_F(GpuTraining, FollowsTheCpuWithoutEachSpeedUp) {
  const Outcome want = Train(Definition(), cpu_);
  for (const char* speed_up : {"fusion", "graphs", "side_stream", "early_launch"}) {
    SCOPED_TRACE(speed_up);
    const ScopedVariable disabled("CREMA_DISABLE", speed_up);
    ExpectNear(Train(Definition(), Gpu()), want, 1e-3);
  }
  const Context gpu = Gpu();
  const ScopedVariable disabled("CREMA_DISABLE", "fusion,graphs");
  EXPECT_EQ(gpu.device->Record([] {}), nullptr);
  const ScopedVariable misspelt("CREMA_DISABLE", "graph");
  EXPECT_TRUE(Contains(ErrorOf([] { Gpu(); }), "no speed-up \"graph\"; did you mean \"graphs\""));
}

TEST_F(GpuTraining, AccumulatesClipsAndTestsBetweenReplays) {
  const SolverDefinition definition =
      Definition("iter_size: 3 clip_gradients: 2 test_iter: 2 test_interval: 5");
  ExpectNear(Train(definition, Gpu()), Train(definition, cpu_), 1e-3);
}

TEST_F(GpuTraining, SeesWeightsEditedBetweenReplays) {
  const auto run = [&](const Context& context) {
    Solver solver(Definition(), context);
    solver.Step(5, silent_);
    Blob& filter = *solver.net().weights("b")[0];
    std::vector<double> values = filter.GetData();
    std::ranges::reverse(values);
    filter.SetData(values);
    return Finish(solver);
  };
  ExpectNear(run(Gpu()), run(cpu_), 1e-3);
}

TEST_F(GpuTraining, ResumesASnapshotOfAnotherDeviceAndEngine) {
  Train(Definition("snapshot: 6", "CUDNN"), Gpu());
  const SolverState state(folder_ + "/run_iter_6.solverstate");
  Solver on_cpu(Definition(), cpu_, &state), on_gpu(Definition(), Gpu(), &state),
      unbroken(Definition(), cpu_);
  unbroken.Step(6, silent_);
  const Outcome want = Finish(unbroken);
  ExpectNear(Finish(on_cpu), want, 1e-3);
  ExpectNear(Finish(on_gpu), want, 1e-3);
}

TEST_F(GpuTraining, RepeatsBitForBitWhenDeterministic) {
  for (const char* precision : {"fp32", "bf16"}) {
    ExpectNear(Train(Definition(), Gpu(precision, true)), Train(Definition(), Gpu(precision, true)),
               0);
  }
}

TEST_F(GpuTraining, LowersTheLossScaleUntilGradientsFit) {
  SolverDefinition definition = Definition();
  definition.message.set_base_lr(1e-5);
  definition.message.mutable_net_param()->mutable_layer()->rbegin()->add_loss_weight(1000);
  Solver solver(definition, Gpu("fp16"));
  const std::vector<double> start = WeightsOf(solver, true);
  solver.Step(1, silent_);
  EXPECT_EQ(WeightsOf(solver, true), start);
  const double first_loss = solver.SmoothedLoss();
  solver.Step(30, silent_);
  EXPECT_LT(solver.SmoothedLoss(), first_loss / 2);
}

template <class Body>
void ExpectError(Body body, std::initializer_list<const char*> parts) {
  try {
    body();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const Error& error) {
    for (const char* part : parts) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, error.what());
  }
}

TEST_F(GpuTraining, ReportsABadLabelAndSavesNothing) {
  ExpectError([&] { Train(Definition("", "DEFAULT", kClasses - 1), Gpu()); },
              {"layer \"loss\"", "label 3"});
  EXPECT_FALSE(std::filesystem::exists(Text(folder_, "/run_iter_", kSteps, ".caffemodel")));
}

TEST_F(GpuTraining, EndsWithAMessageWhenAnNcclPeerDies) {
  if (!IsOnTestDevice()) GTEST_SKIP();
  const ScopedVariable failure("TEST_DEVICE_PEER_DIES_AFTER", "20");
  Context context = Gpu();
  context.Join(MakeThreadGroup(1)[0]);
  ExpectError([&] { Train(Definition(), context); }, {"NCCL", "a remote process has exited"});
  EXPECT_FALSE(std::filesystem::exists(Text(folder_, "/run_iter_", kSteps, ".caffemodel")));
}

TEST_F(GpuTraining, NamesTheLayerAndTheBytesWhenMemoryRunsOut) {
  const NetDefinition huge = NetDefinition::Parse(R"(force_backward: true
      layer { name: 'in' type: 'Input' top: 'x' input_param { shape { dim: [4, 1, 1024, 1024] } } }
      layer { name: 'wide' type: 'Convolution' bottom: 'x' top: 'y' convolution_param { num_output: 4096 kernel_size: 1 } }
      layer { name: 'pool' type: 'Pooling' bottom: 'y' top: 'z' pooling_param { pool: AVE global_pooling: true } })");
  ExpectError([&] { Net(huge, Gpu("fp64")); },
              {"layer \"wide\"", "out of memory on GPU 0", " bytes"});
}

TEST_F(GpuTraining, RefusesAGpuThatIsNotThere) {
  ExpectError([] { Context::Create({.gpu = 99}); }, {"there is no GPU 99"});
}

}  // namespace
}  // namespace crema::testing
