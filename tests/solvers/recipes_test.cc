// The moving average of the weights, the best snapshot, and resuming with every recipe turned on.
#include <cmath>
#include <filesystem>
#include <map>
#include <thread>

#include "distributed/thread_group.h"
#include "runtime/weights/weights_file.h"
#include "solvers/solver.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

// Keeps each test's last score, and the iterations whose tests led to a new best snapshot.
class TestDiary final : public SolverObserver {
 public:
  void OnTestEnd(int iteration, const Evaluation& result) override {
    scores.push_back(result.scores.back().value);
    tested_ = iteration;
  }
  void OnWeightsSaved(const std::string& /*what*/, const std::string& path) override {
    if (path.find("run_best") != std::string::npos) bests.push_back(tested_);
  }

  Values scores;
  std::vector<int> bests;

 private:
  int tested_ = 0;
};

class Recipes : public ::testing::Test {
 protected:
  // The weight w starts at 10 and falls by 1 in each step. A test gives loss = w, and
  // miss = (w - 7.25)².
  void UseLine() {
    net_ =
        LayerText("x", "DummyData", "", "x",
                  "dummy_data_param { shape { dim: 1 } data_filler { value: 1 } }") +
        LayerText("line", "Scale", "x", "w", "scale_param { num_axes: 0 filler { value: 10 } }") +
        LayerText("loss", "Power", "w", "loss", "loss_weight: 1") +
        LayerText("miss", "Power", "w", "miss",
                  "power_param { power: 2 shift: -7.25 } include { phase: TEST }");
    common_ = "base_lr: 1 test_iter: 1 test_interval: 1 ";
  }

  // A test reads all six records. It packs the convolution's weights, and folds BatchNorm in.
  void UseConvolutions() {
    std::vector<std::string> records(6);
    for (int i = 0; i < 6; ++i)
      records[i] = ImageRecord(3, 6, 6, RandomValues(108, i, 0, 255), i % 3);
    const std::string filler = "weight_filler { type: 'xavier' } }";
    net_ =
        LayerText("data", "Data", "", "x label",
                  Text("data_param { source: ", Quoted(folder_.WriteDatabase("db", records)),
                       " batch_size: 6 } transform_param { scale: 0.01 max_shift: 2 "
                       "random_erasing {} mixup_alpha: 0.4 }")) +
        LayerText("conv", "Convolution", "x", "x",
                  "convolution_param { num_output: 16 kernel_size: 3 " + filler) +
        LayerText("norm", "BatchNorm", "x", "x") + LayerText("scale", "Scale", "x", "x") +
        LayerText("relu", "ReLU", "x", "x") +
        LayerText("fc", "InnerProduct", "x", "x", "inner_product_param { num_output: 3 " + filler) +
        LayerText("loss", "SoftmaxWithLoss", "x label", "loss",
                  "loss_param { label_smoothing: 0.1 }");
    common_ =
        "base_lr: 0.02 momentum: 0.9 random_seed: 3 test_iter: 2 test_interval: 2 "
        "test_initialization: false ";
  }

  std::unique_ptr<Solver> Make(const std::string& settings, const std::string& resumed = "",
                               const Context& context = TestContext()) const {
    const auto state =
        resumed.empty() ? nullptr : std::make_unique<SolverState>(folder_.Path(resumed));
    const std::string text =
        Text(settings, "\nlr_policy: 'fixed' ", common_, "net_param {", net_, '}');
    return std::make_unique<Solver>(SolverDefinition::Parse(text, folder_.Path("run.prototxt")),
                                    context, state.get());
  }

  TestDiary Train(const std::string& settings, const std::string& resumed = "") const {
    TestDiary diary;
    Make(settings, resumed)->Solve(diary);
    return diary;
  }

  // Returns rank 0's diary.
  TestDiary TrainOnRanks(int ranks, Precision precision, const std::string& settings,
                         const std::string& resumed = "") const {
    std::vector<TestDiary> diaries(ranks);
    std::vector<std::thread> threads;
    threads.reserve(ranks);
    for (const std::shared_ptr<Group>& group : MakeThreadGroup(ranks)) {
      threads.emplace_back([&, group] {
        Context context = TestContext({.threads = 1, .precision = precision});
        if (ranks > 1) context.Join(group);
        Make(settings, resumed, context)->Solve(diaries[group->rank()]);
      });
    }
    for (std::thread& thread : threads) thread.join();
    return diaries[0];
  }

  // A new test net, with the weights of that file.
  std::unique_ptr<Net> Load(const std::string& name) const {
    auto net = MakeNet(net_, TestContext({.precision = Precision::kFloat64}), {.backward = false});
    EXPECT_TRUE(LoadWeights(folder_.Path(name), *net).empty());
    return net;
  }
  Values WeightsIn(const std::string& name) const { return AllWeights(*Load(name)); }

  const ScratchFolder folder_;
  std::string net_, common_;
};

TEST_F(Recipes, TestsJudgeTheAverageOfTheStepsSoFar) {
  UseLine();
  const Values averages = {10, 9, (8 + 9 / 2.0) / 1.5, (7 + 8 / 2.0 + 9 / 4.0) / 1.75};
  Values misses;
  for (const double average : averages) misses.push_back(std::pow(average - 7.25, 2));
  EXPECT_TRUE(Close(Train("max_iter: 3 ema_decay: 0.5").scores, misses));
  EXPECT_EQ(folder_.List(),
            std::vector<std::string>(
                {"run_ema_iter_3.caffemodel", "run_iter_3.caffemodel", "run_iter_3.solverstate"}));
  EXPECT_TRUE(Close(WeightsIn("run_ema_iter_3.caffemodel"), {averages[3]}));
  EXPECT_EQ(WeightsIn("run_iter_3.caffemodel"), Values({7}));
}

TEST_F(Recipes, TheAverageCoversStatisticsAndPackedWeightsAndLeavesTrainingAlone) {
  UseConvolutions();
  const std::string settings = "max_iter: 6 snapshot: 1 ";
  Train(settings);
  const Values trained = WeightsIn("run_iter_6.caffemodel");
  const Values scores = Train(settings + "ema_decay: 0.75").scores;
  EXPECT_EQ(WeightsIn("run_iter_6.caffemodel"), trained);

  Values sums(trained.size());
  double total = 0;
  for (int step = 1; step <= 6; ++step) {
    const Values weights = WeightsIn(Text("run_iter_", step, ".caffemodel"));
    total = 0.75 * total + 1;
    Values wanted;
    for (size_t i = 0; i < sums.size(); ++i) {
      sums[i] = 0.75 * sums[i] + weights[i];
      wanted.push_back(sums[i] / total);
    }
    const auto averaged = Load(Text("run_ema_iter_", step, ".caffemodel"));
    EXPECT_TRUE(Close(AllWeights(*averaged), wanted, 1e-6));
    if (step % 2 == 1) continue;
    EXPECT_NEAR(scores[step / 2 - 1], averaged->Forward(), 1e-4);
    EXPECT_GT(
        std::abs(scores[step / 2 - 1] - Load(Text("run_iter_", step, ".caffemodel"))->Forward()),
        1e-3);
  }
}

TEST_F(Recipes, KeepsTheWeightsThatTestedBest) {
  UseLine();
  const std::string settings = "max_iter: 6 snapshot_after_train: false ";
  EXPECT_EQ(Train(settings + "snapshot_lowest: 'miss'").bests, std::vector({0, 1, 2, 3}));
  EXPECT_EQ(folder_.List(), std::vector<std::string>({"run_best.caffemodel"}));
  EXPECT_EQ(WeightsIn("run_best.caffemodel"), Values({7}));
  EXPECT_EQ(Train(settings + "snapshot_highest: 'miss'").bests, std::vector({0, 6}));
  EXPECT_EQ(WeightsIn("run_best.caffemodel"), Values({4}));
  EXPECT_EQ(WeightsIn("run_previous_best.caffemodel"), Values({7}));
  EXPECT_EQ(Train(settings + "snapshot_lowest: 'miss' ema_decay: 0.5").bests.back(), 3);
  EXPECT_TRUE(Close(WeightsIn("run_best.caffemodel"), {(7 + 8 / 2.0 + 9 / 4.0) / 1.75}));
}

TEST_F(Recipes, NeitherATieNorANanIsABestScore) {
  UseLine();
  net_ += LayerText("same", "Power", "x", "same", "include { phase: TEST }") +
          LayerText("root", "Power", "w", "root",
                    "power_param { power: 0.5 scale: -1 shift: 8.5 } include { phase: TEST }");
  EXPECT_EQ(Train("max_iter: 3 snapshot_highest: 'same'").bests, std::vector({0}));
  EXPECT_EQ(Train("max_iter: 3 snapshot_lowest: 'root'").bests, std::vector({2}));
}

TEST_F(Recipes, TheFirstTestNetThatHasTheOutputChoosesTheBest) {
  UseLine();
  net_ += LayerText("up", "Power", "w", "score",
                    "power_param { scale: -1 } include { phase: TEST stage: 'up' }") +
          LayerText("down", "Power", "w", "score", "include { phase: TEST stage: 'down' }");
  EXPECT_EQ(Train("max_iter: 2 snapshot_highest: 'score' test_iter: [1, 1] test_state {} "
                  "test_state { stage: 'up' } test_state { stage: 'down' }")
                .bests,
            std::vector({0, 1, 2}));
}

TEST_F(Recipes, AResumedRunKnowsTheBestScore) {
  UseLine();
  for (const std::string ending : {"", ".h5"}) {
    const std::string settings =
        Text("max_iter: 6 snapshot: 4 snapshot_lowest: 'miss' snapshot_format: ",
             ending.empty() ? "BINARYPROTO" : "HDF5");
    const std::string state = "run_iter_4.solverstate" + ending,
                      best = "run_best.caffemodel" + ending;
    Train(settings);
    EXPECT_EQ(SolverState(folder_.Path(state)).message().best_iter(), 3);
    EXPECT_TRUE(Train(settings, state).bests.empty());
    EXPECT_EQ(WeightsIn(best), Values({7}));
    std::filesystem::remove(folder_.Path(best));
    EXPECT_TRUE(Contains(WarningsOf([&] { Make(settings, state); }), best + ": is missing"));
  }
}

TEST_F(Recipes, AllResumeExactly) {
  UseConvolutions();
  const std::tuple<int, int, Precision, std::string> runs[] = {{1, 1, Precision::kFloat32, ""},
                                                               {1, 2, Precision::kFloat32, ".h5"},
                                                               {2, 2, Precision::kFloat32, ""},
                                                               {3, 1, Precision::kFloat64, ".h5"}};
  for (const auto& [ranks, iter_size, precision, ending] : runs) {
    const std::string settings = Text(
        "max_iter: 8 snapshot: 3 ema_decay: 0.8 snapshot_lowest: 'loss' iter_size: ", iter_size,
        " snapshot_format: ", ending.empty() ? "BINARYPROTO" : "HDF5");
    SCOPED_TRACE(Text(ranks, " ranks, ", settings));
    const TestDiary unbroken = TrainOnRanks(ranks, precision, settings);
    ASSERT_GT(unbroken.bests.back(), 3);
    std::map<std::string, Values> files;
    for (const char* stem : {"run_iter_8", "run_ema_iter_8", "run_best"}) {
      const std::string name = Text(stem, ".caffemodel", ending);
      files[name] = WeightsIn(name);
      std::filesystem::remove(folder_.Path(name));
    }
    const TestDiary resumed =
        TrainOnRanks(ranks, precision, settings, "run_iter_3.solverstate" + ending);
    EXPECT_EQ(resumed.scores, Values(unbroken.scores.begin() + 1, unbroken.scores.end()));
    EXPECT_EQ(resumed.bests, std::vector(unbroken.bests.begin() + 1, unbroken.bests.end()));
    for (const auto& [name, weights] : files) EXPECT_EQ(WeightsIn(name), weights) << name;
  }
}

TEST_F(Recipes, TheAverageMayBeTurnedOnOrOffWhenResuming) {
  UseLine();
  Train("max_iter: 2");
  const proto::SolverState plain = SolverState(folder_.Path("run_iter_2.solverstate")).message();
  EXPECT_TRUE(plain.averaged().empty() && !plain.has_best_score() && !plain.has_best_iter());
  EXPECT_TRUE(
      Contains(WarningsOf([&] { Train("max_iter: 3 ema_decay: 0.9", "run_iter_2.solverstate"); }),
               "has no average of the weights, so ema_decay begins a new one"));
  EXPECT_EQ(WeightsIn("run_ema_iter_3.caffemodel"), Values({7}));
  EXPECT_TRUE(Contains(WarningsOf([&] { Make("", "run_iter_3.solverstate"); }),
                       "its average of the weights is dropped"));
}

TEST_F(Recipes, AnAverageThatBeginsLateCountsItsOwnSteps) {
  UseLine();
  Train("max_iter: 2");
  Train("max_iter: 4 ema_decay: 0.5", "run_iter_2.solverstate");
  EXPECT_TRUE(Close(WeightsIn("run_ema_iter_4.caffemodel"), {(6 + 7 / 2.0) / 1.5}));
  Train("max_iter: 5 ema_decay: 0.5", "run_iter_4.solverstate");
  EXPECT_TRUE(Close(WeightsIn("run_ema_iter_5.caffemodel"), {(5 + 6 / 2.0 + 7 / 4.0) / 1.75}));
}

TEST_F(Recipes, RefusesADamagedAverage) {
  UseLine();
  Train("max_iter: 1 ema_decay: 0.5");
  proto::SolverState state = SolverState(folder_.Path("run_iter_1.solverstate")).message();
  const auto error = [&] {
    folder_.Write("damaged", state.SerializeAsString());
    return ErrorOf([&] { Make("ema_decay: 0.5", "damaged"); });
  };
  state.mutable_averaged(0)->set_data(0, NAN);
  EXPECT_TRUE(Contains(error(), "damaged: its averaged weights are not finite"));
  state.add_averaged();
  EXPECT_TRUE(Contains(error(), "damaged: has 2 averaged blobs, but this net needs 1"));
}

TEST_F(Recipes, NamesTheLineOfABadSetting) {
  UseLine();
  net_ += LayerText("pair", "Concat", "x x", "pair", "concat_param { axis: 0 }");
  const auto error = [&](const char* settings) { return ErrorOf([&] { Make(settings); }); };
  const std::pair<const char*, const char*> mistakes[] = {
      {"ema_decay: 1", "ema_decay must be at least 0 and below 1"},
      {"ema_decay: nan", "ema_decay must be at least 0 and below 1"},
      {"snapshot_lowest: 'mis'",
       R"(snapshot_lowest "mis" is not an output of a test net; did you mean "miss"?)"},
      {"snapshot_highest: 'pair'", "snapshot_highest \"pair\" must be a single number"},
      {"snapshot_highest: 'miss' test_iter: 0", "snapshot_highest \"miss\" is never worked out"},
      {"snapshot_highest: 'miss' snapshot_lowest: 'loss'", "snapshot_lowest cannot stand beside"}};
  for (const auto& [settings, complaint] : mistakes)
    EXPECT_TRUE(Contains(error(settings), Text("run.prototxt:1: ", complaint)));
  common_.clear();
  EXPECT_TRUE(Contains(error("snapshot_lowest: 'loss'"), "snapshot_lowest needs a test net"));
}

}  // namespace
}  // namespace crema::testing
