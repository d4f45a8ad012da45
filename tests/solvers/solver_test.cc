#include "solvers/solver.h"

#include <cmath>
#include <filesystem>

#include "tests/support/expect.h"
#include "tests/support/nets.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

// Writes down what it hears, and makes one request after a given step.
class Listener final : public SolverObserver {
 public:
  Request Poll() override { return finished_ == request_after ? request : Request::kNone; }
  void OnStep(int finished) override { finished_ = finished; }
  void OnDisplay(const Display& display) override {
    events += Text("display", display.iteration, ' ');
    losses.push_back(display.loss);
  }
  void OnRate(int /*iteration*/, double rate) override { rates.push_back(rate); }
  void OnFinalLoss(int iteration, double /*loss*/) override {
    events += Text("final", iteration, ' ');
  }
  void OnTestEnd(int iteration, const Evaluation& result) override {
    events += Text("test", iteration, ' ');
    for (const Score& score : result.scores) scores.push_back(score.value);
  }
  void OnSnapshot(const std::string& /*weights*/, const std::string& /*state*/) override {
    events += Text("snapshot", finished_, ' ');
  }

  Request request = Request::kNone;
  int request_after = -1;
  std::string events;
  Values losses, rates, scores;

 private:
  int finished_ = 0;
};

// The loss is 2·w, and w starts at 10, so the gradient is always 2.
std::string LinearNet(const std::string& param = "", const std::string& name = "line") {
  return LayerText("x", "DummyData", "", "x",
                   "dummy_data_param { shape { dim: 1 } data_filler { value: 2 } }") +
         LayerText(name, "Scale", "x", "loss",
                   "scale_param { num_axes: 0 filler { value: 10 } } loss_weight: 1 " + param);
}

class Training : public ::testing::Test {
 protected:
  std::unique_ptr<Solver> Make(const std::string& settings, const std::string& net = LinearNet(),
                               const std::string& resumed = "") {
    folder_.Write("net", net);
    const std::string text = "net: 'net'\n" + settings;
    const auto state =
        resumed.empty() ? nullptr : std::make_unique<SolverState>(folder_.Path(resumed));
    Context context = TestContext();
    context.seed = ++runs_;  // As unlike as the seeds of separate processes.
    return std::make_unique<Solver>(SolverDefinition::Parse(text, folder_.Path("run.prototxt")),
                                    context, state.get());
  }

  // Returns the weights.
  Values Train(const std::string& settings, const std::string& net = LinearNet(),
               const std::string& resumed = "") {
    const auto solver = Make(settings, net, resumed);
    solver->Solve(heard_);
    return AllWeights(solver->net());
  }

  const std::string fixed_ = "base_lr: 0.5 lr_policy: 'fixed' ";
  const ScratchFolder folder_;
  Listener heard_;
  int runs_ = 0;
};

TEST_F(Training, FollowsEachRatePolicy) {
  const auto sigmoid = [](double x) { return 2 / (1 + std::exp(-x)); };
  const std::pair<const char*, Values> policies[] = {
      {"'fixed'", {2, 2, 2, 2}},
      {"'step' gamma: 0.25 stepsize: 2", {2, 2, 0.5, 0.5}},
      {"'multistep' gamma: 0.5 stepvalue: [1, 3]", {2, 1, 1, 0.5}},
      {"'multistep' gamma: 0.5 stepvalue: [2, 1]", {2, 2, 1, 0.5}},
      {"'exp' gamma: 0.5", {2, 1, 0.5, 0.25}},
      {"'inv' gamma: 1 power: 2", {2, 0.5, 2.0 / 9, 0.125}},
      {"'cosine' min_lr: 1 warmup_iter: 2", {0, 1, 2, 1.5}},
      {"'exp' gamma: 0.5 warmup_iter: 2 warmup_start_lr: 1", {1, 1.5, 0.5, 0.25}},
      {"'poly' power: 2", {2, 1.125, 0.5, 0.125}},
      {"'sigmoid' gamma: -1 stepsize: 2", {sigmoid(2), sigmoid(1), 1, sigmoid(-1)}}};
  for (const auto& [policy, rates] : policies) {
    heard_.rates.clear();
    const Values weights = Train(Text("max_iter: 4 display: 1 base_lr: 2 lr_policy: ", policy));
    EXPECT_TRUE(Close(heard_.rates, rates)) << policy;
    EXPECT_TRUE(Close(weights, {10 - 2 * (rates[0] + rates[1] + rates[2] + rates[3])})) << policy;
  }
}

TEST_F(Training, AppliesMomentumDecayAndClipping) {
  const std::string once = fixed_ + "max_iter: 1 ";
  EXPECT_EQ(Train(fixed_ + "max_iter: 2 momentum: 0.5"), Values({10 - 1 - 1.5}));
  EXPECT_EQ(Train(once + "weight_decay: 0.25"), Values({10 - 0.5 * (2 + 2.5)}));
  EXPECT_EQ(Train(once + "weight_decay: 0.25 regularization_type: 'L1'"),
            Values({10 - 0.5 * 2.25}));
  EXPECT_EQ(Train(once + "weight_decay: 0.25", LinearNet("param { lr_mult: 2 decay_mult: 0 }")),
            Values({8}));
  EXPECT_EQ(Train(once + "weight_decay: 0.25", LinearNet("param { lr_mult: 0 }")), Values({10}));
  EXPECT_EQ(Train(once + "clip_gradients: 0.5"), Values({9.75}));
  EXPECT_EQ(Train(once + "l1_decay: 0.5 l2_decay: 0.25 weight_decay: 0.25"),
            Values({10 - 0.5 * 7.5}));
  EXPECT_EQ(Train(once + "weight_decay: 0.25 clip_value: 3"), Values({8.5}));
  // As in Caffe, it is the sum over the passes that is clipped, and not their mean.
  EXPECT_EQ(Train(once + "clip_gradients: 2 iter_size: 4"), Values({9.75}));
}

TEST_F(Training, ClipsTheGradientsOfFrozenWeightsTooWhenBackwardIsForced) {
  const std::string frozen =
      LayerText("frozen", "Scale", "x", "y",
                "scale_param { num_axes: 0 } param { lr_mult: 0 } loss_weight: 0.75");
  const std::string settings = fixed_ + "max_iter: 2 clip_gradients: 1";
  EXPECT_EQ(Train(settings, LinearNet() + frozen), Values({9, 1}));
  // The gradients are 2 and 1.5, so their norm is 2.5.
  EXPECT_TRUE(Close(Train(settings, kForceBackward + LinearNet() + frozen), {10 - 2 / 2.5, 1}));
}

TEST_F(Training, AveragesTheDisplayedLoss) {
  Train(fixed_ + "max_iter: 4 display: 1 average_loss: 3 iter_size: 2");
  EXPECT_EQ(heard_.losses, Values({20, 19, 18, 16}));
}

TEST_F(Training, KeepsCaffesOrderOfEvents) {
  Train(fixed_ + "max_iter: 4 display: 2 snapshot: 2 test_interval: 2 test_iter: 1");
  EXPECT_EQ(heard_.events, "test0 display0 snapshot2 test2 display2 snapshot4 final4 test4 ");
  EXPECT_EQ(heard_.scores, Values({20, 16, 12}));
  EXPECT_EQ(folder_.List(),
            std::vector<std::string>({"net", "run_iter_2.caffemodel", "run_iter_2.solverstate",
                                      "run_iter_4.caffemodel", "run_iter_4.solverstate"}));
}

TEST_F(Training, CanSkipTheFirstTestAndTheLastSnapshot) {
  Train(fixed_ +
        "max_iter: 3 test_interval: 2 test_iter: 1 test_initialization: false "
        "snapshot_after_train: false");
  EXPECT_EQ(heard_.events, "test2 ");
}

TEST_F(Training, ObeysRequests) {
  heard_.request_after = 2;
  heard_.request = SolverObserver::Request::kSnapshot;
  EXPECT_TRUE(Make(fixed_ + "max_iter: 5")->Solve(heard_));
  heard_.request = SolverObserver::Request::kStop;
  EXPECT_FALSE(Make(fixed_ + "max_iter: 5")->Solve(heard_));
  EXPECT_EQ(heard_.events, "snapshot2 snapshot5 snapshot2 ");
}

TEST_F(Training, PutsSnapshotsInAFolderThatThePrefixNames) {
  Train(Text(fixed_, "max_iter: 1 snapshot_prefix: ", Quoted(folder_.Path("new/deep/"))));
  EXPECT_TRUE(std::filesystem::exists(folder_.Path("new/deep/run_iter_1.caffemodel")));
}

TEST_F(Training, GivesEachTestNetItsOwnStateAndTheTrainedWeights) {
  const std::string net = LinearNet() + LayerText("extra", "Eltwise", "loss loss", "twice",
                                                  "include { phase: TEST stage: 'more' }");
  Train(fixed_ +
            "max_iter: 1 test_interval: 1 test_initialization: false test_iter: [1, 3] "
            "test_state {} test_state { stage: 'more' }",
        net);
  EXPECT_EQ(heard_.scores, Values({18, 36}));
}

TEST_F(Training, WarnsOfNetsThatCannotLearn) {
  const std::string test_only =
      LayerText("late", "Scale", "x", "y", "scale_param { axis: 0 } include { phase: TEST }");
  const std::string tested = fixed_ + "test_iter: 1 test_interval: 1";
  EXPECT_EQ(WarningsOf([&] { Make(tested); }), "");
  EXPECT_TRUE(Contains(WarningsOf([&] { Make(tested, LinearNet() + test_only); }),
                       "net:3: layer \"late\": is not in the training net"));
  EXPECT_TRUE(Contains(WarningsOf([&] { Make(fixed_, InputText("x", {1})); }), "has no loss"));
}

TEST_F(Training, StartsFromWeightsFilesInOrder) {
  Train(fixed_ + "max_iter: 2 snapshot: 1 momentum: 0.5");
  const std::string from_both = fixed_ + "weights: 'run_iter_2.caffemodel, run_iter_1.caffemodel' ";
  // Neither the iteration nor the momentum carries over.
  EXPECT_EQ(Train(from_both + "max_iter: 1 momentum: 0.5 snapshot_after_train: false"),
            Values({8}));

  const std::string head = LayerText("head", "Scale", "x", "y", "scale_param { axis: 0 }");
  EXPECT_EQ(WarningsOf([&] { Make(from_both, LinearNet() + head); }),
            "layer \"head\": is in no weights file, and starts from its fillers\n");
  EXPECT_TRUE(Contains(ErrorOf([&] { Make(from_both, LinearNet("", "renamed")); }), "for none of"));
}

// It has every kind of state: a place in the data, random numbers and running statistics.
std::string StatefulNet(const std::string& database) {
  return LayerText("data", "Data", "", "x label",
                   Text("data_param { source: ", Quoted(database),
                        " batch_size: 3 } "
                        "transform_param { scale: 0.01 crop_size: 4 mirror: true }")) +
         LayerText(
             "conv", "Convolution", "x", "x",
             "convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: 'msra' } }") +
         LayerText("norm", "BatchNorm", "x", "x") + LayerText("scale", "Scale", "x", "x") +
         LayerText("relu", "ReLU", "x", "x") + LayerText("drop", "Dropout", "x", "x") +
         LayerText("fc", "InnerProduct", "x", "x",
                   "inner_product_param { num_output: 2 weight_filler { type: 'xavier' } }") +
         LayerText("loss", "SoftmaxWithLoss", "x label", "loss");
}

TEST_F(Training, ResumesToTheVeryWeightsOfAnUnbrokenRunAfterAMove) {
  std::vector<std::string> records(7);
  for (int i = 0; i < 7; ++i) records[i] = ImageRecord(1, 5, 5, RandomValues(25, i, 0, 255), i % 2);
  const std::string net = StatefulNet(folder_.WriteDatabase("db", records));
  const std::string settings =
      "base_lr: 0.1 lr_policy: 'multistep' stepvalue: [3, 8] gamma: 0.5 momentum: 0.9 "
      "weight_decay: 0.01 iter_size: 2 max_iter: 12 snapshot: 5 test_iter: 1 test_interval: 4";
  const Values unbroken = Train(settings, net);

  std::filesystem::create_directory(folder_.Path("moved"));
  for (const std::string name : {"run_iter_5.caffemodel", "run_iter_5.solverstate"}) {
    std::filesystem::rename(folder_.Path(name), folder_.Path("moved/" + name));
  }
  const Values scores = std::exchange(heard_.scores, {});
  EXPECT_EQ(Train(settings, net, "moved/run_iter_5.solverstate"), unbroken);
  EXPECT_EQ(heard_.scores, Values(scores.end() - 2, scores.end()));
  EXPECT_NE(Train(settings, net), unbroken);
  EXPECT_EQ(Train(settings + " random_seed: 4", net), Train(settings + " random_seed: 4", net));
}

TEST_F(Training, EveryRuleResumesToTheVeryWeightsOfAnUnbrokenRun) {
  const std::string net =
      LayerText("data", "DummyData", "", "x y",
                "dummy_data_param { shape { dim: [4, 3] } data_filler { type: 'gaussian' } }") +
      LayerText("fc", "InnerProduct", "x", "x", "inner_product_param { num_output: 3 }") +
      LayerText("loss", "EuclideanLoss", "x y", "loss");
  for (const std::string& type : UpdateRule::Types()) {
    const bool has_momentum = type != "AdaGrad" && type != "RMSProp" && type != "BarzilaiBorwein";
    const std::string settings =
        Text("base_lr: 0.1 lr_policy: 'cosine' warmup_iter: 1 max_iter: 7 snapshot: 3 type: ",
             Quoted(type), has_momentum ? " momentum: 0.8" : "");
    const Values unbroken = Train(settings, net);
    EXPECT_NE(unbroken, Values(unbroken.size())) << type;
    EXPECT_EQ(Train(settings, net, "run_iter_3.solverstate"), unbroken) << type;
  }
}

TEST_F(Training, ResumesTheStateThatARecurrentLayerCarries) {
  const std::string net =
      LayerText("data", "DummyData", "", "x cont",
                "dummy_data_param { shape: [{ dim: [2, 1, 3] }, { dim: [2, 1] }] data_filler: [{ "
                "type: 'gaussian' }, { value: 1 }] }") +
      LayerText(
          "cell", "LSTM", "x cont", "h",
          "recurrent_param { num_output: 2 weight_filler { type: 'xavier' } } loss_weight: 1");
  for (const std::string ending : {"", ".h5"}) {
    const std::string settings =
        Text(fixed_,
             "max_iter: 4 snapshot: 2 snapshot_format: ", ending.empty() ? "BINARYPROTO" : "HDF5");
    const Values unbroken = Train(settings, net);
    EXPECT_EQ(Train(settings, net, "run_iter_2.solverstate" + ending), unbroken);
  }
}

TEST_F(Training, NamesTheFirstLayerThatIsNotFinite) {
  const auto error = [&](const char* power) {
    const std::string net =
        LinearNet() +
        LayerText("root", "Power", "loss", "y", Text("power_param { power: 0.5 ", power, " }")) +
        LayerText("last", "TanH", "y", "z", "loss_weight: 1");
    return ErrorOf([&] { Train(fixed_ + "max_iter: 3 clip_gradients: 1", net); });
  };
  EXPECT_TRUE(Contains(error("shift: -21"),
                       "net:3: layer \"root\": its top \"y\" is the first not to be finite"));
  EXPECT_TRUE(Contains(error("shift: -20"), "net:3: layer \"root\": its gradient is the first"));
}

TEST_F(Training, WarnsOfHiddenWeightsWithNoFiller) {
  const auto convolving = [](const char* type, const char* name, const std::string& filler) {
    return LayerText(name, type, "y", "y",
                     "convolution_param { num_output: 1 kernel_size: 1 " + filler + " }");
  };
  const auto warnings = [&](const std::string& filler, const std::string& later) {
    const std::string net =
        LayerText("y", "DummyData", "", "y", "dummy_data_param { shape { dim: [1, 1, 2, 2] } }") +
        convolving("Convolution", "first", filler) + later +
        LayerText("loss", "Reduction", "y", "loss", "loss_weight: 1");
    return WarningsOf([&] { Train(fixed_ + "max_iter: 1", net); });
  };
  const std::string filled = "weight_filler { value: 1 }", relu = LayerText("r", "ReLU", "y", "y");
  for (const std::string& later :
       {relu, convolving("Convolution", "next", filled), convolving("Deconvolution", "next", "")}) {
    const std::string said = warnings("", later);
    EXPECT_TRUE(Contains(said, "layer \"first\": has no weight_filler"));
    EXPECT_FALSE(Contains(said, "next"));
  }
  EXPECT_EQ(warnings("weight_filler { value: 0 }", relu), "");
  EXPECT_EQ(warnings("", ""), "");
  EXPECT_EQ(warnings("", convolving("Deconvolution", "enlarge", filled)), "");
}

TEST_F(Training, WarnsOfTheStateOfAnotherRule) {
  Train(fixed_ + "max_iter: 1");
  EXPECT_TRUE(Contains(WarningsOf([&] {
                         Make(fixed_ + "solver_type: ADAGRAD", LinearNet(),
                              "run_iter_1.solverstate");
                       }),
                       "its history is that of SGD, not of AdaGrad"));
}

TEST_F(Training, BarzilaiBorweinFindsTheBottomOfAParabolaInItsSecondStep) {
  const std::string square =
      LayerText("w", "Parameter", "", "w", "parameter_param { shape { dim: 1 } }") +
      LayerText("loss", "Power", "w", "loss", "power_param { power: 2 shift: -3 } loss_weight: 1");
  const std::string settings =
      "type: 'BarzilaiBorwein' base_lr: 0.125 lr_policy: 'fixed' display: 1 max_iter: 4";
  EXPECT_EQ(Train(settings, square), Values({3}));
  EXPECT_EQ(heard_.rates, Values({0.125, 0.5, 0.5, 0.5}));
}

TEST_F(Training, RefusesTheStateOfAnotherNet) {
  Train(fixed_ + "max_iter: 1");
  const auto error = [&](const std::string& net, const std::string& state) {
    return ErrorOf([&] { Make(fixed_, net, state); });
  };
  const std::string longer = LinearNet() + LayerText("more", "BatchNorm", "x", "y");
  EXPECT_TRUE(Contains(error(longer, "run_iter_1.solverstate"), "has 1 history blobs, but"));
  EXPECT_TRUE(Contains(error(LinearNet(), "run_iter_1.caffemodel"), "is not a solver state"));
}

TEST_F(Training, StopsWhenTheLossIsNotFiniteAndKeepsTheLastGoodSnapshot) {
  // The weight goes 10, -1.2e38 and -2.4e38, twice which is past the largest float.
  EXPECT_TRUE(
      Contains(ErrorOf([&] { Train("base_lr: 6e37 lr_policy: 'fixed' max_iter: 9 snapshot: 1"); }),
               "not finite at iteration 2"));
  EXPECT_EQ(heard_.events, "snapshot1 snapshot2 ");
}

TEST_F(Training, NamesTheLineOfABadSetting) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"iter_size: 0", "iter_size must be positive"},
      {"max_iter: -1", "max_iter must not be negative"},
      {"average_loss: 0", "average_loss must be from 1"},
      {"regularization_type: 'L3'", "regularization_type must be"},
      {"type: 'Adamant'", "type \"Adamant\" is unknown"},
      {"type: 'adam'", "type \"adam\" is unknown; did you mean \"Adam\"?"},
      {"type: 'AdaGrad' momentum: 0.9", "momentum cannot be used with AdaGrad"},
      {"type: 'RMSProp' rms_decay: 1", "rms_decay must be at least 0 and below 1"},
      {"type: 'Adam' solver_type: ADAM", "solver_type is the older form of type"},
      {"clip_value: 0", "clip_value must be positive"},
      {"warmup_iter: -1", "warmup_iter must be from 0"},
      {"test_iter: 1 test_interval: 0", "test_interval must be positive"},
      {"test_state {}", "test_state must be given once for each test net"},
      {"momentun: 1", "SolverParameter has no field \"momentun\"; did you mean \"momentum\"?"}};
  for (const auto& mistake : mistakes) {
    EXPECT_TRUE(Contains(ErrorOf([&] { Make(Text(fixed_, '\n', mistake.first)); }),
                         Text("run.prototxt:3: ", mistake.second)));
  }
  EXPECT_TRUE(Contains(ErrorOf([&] { Make("lr_policy: 'stepp'"); }), "did you mean \"step\"?"));
  EXPECT_TRUE(Contains(ErrorOf([&] { Make("lr_policy: 'step'"); }), "stepsize must be positive"));
  EXPECT_TRUE(Contains(ErrorOf([&] { Make("train_net: 'net'"); }), "needs exactly one of"));
}

}  // namespace
}  // namespace crema::testing
