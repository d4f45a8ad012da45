// Jobs whose ranks are threads. tests/tools/test_mpi.py has those whose ranks are processes.
#include <thread>

#include "crema/custom_layer.h"
#include "distributed/thread_group.h"
#include "io/formats/hdf5_file.h"
#include "io/images/bitmap.h"
#include "solvers/solver.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

constexpr int kWholeBatch = 12;

class ScoreKeeper final : public SolverObserver {
 public:
  void OnDisplay(const Display& display) override {
    heard.insert(heard.end(), {display.loss, display.scores[0].value});
  }
  void OnTestEnd(int, const Evaluation& result) override {
    heard.push_back(result.scores[0].value);
  }
  Values heard;
};

// Calls body(context, rank) on a thread for each rank.
void InJob(int ranks, Precision precision, const std::function<void(const Context&, int)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(ranks);
  for (const std::shared_ptr<Group>& group : MakeThreadGroup(ranks)) {
    threads.emplace_back([=] {
      Context context = TestContext({.threads = 1, .precision = precision});
      if (ranks > 1) context.Join(group);
      body(context, group->rank());
    });
  }
}

class RankThreads : public ::testing::Test {
 protected:
  RankThreads() {
    std::vector<std::string> records;
    std::string list, windows;
    for (int i = 0; i < 7; ++i) {
      records.push_back(ImageRecord(3, 5, 5, RandomValues(75, i, 0, 255), i % 3));
      Bitmap image(3, 5, 5);
      std::ranges::copy(RandomValues(75, i, 0, 127), image.pixels.begin());
      const std::string path = folder_.Write(Text(i, ".png"), EncodeImage(image, "png"));
      list += Text(path, ' ', i % 3, '\n');
      windows += Text("# ", i, '\n', path, "\n3 5 5\n2\n1 0.9 0 0 3 3\n2 0.1 1 1 4 4\n");
    }
    folder_.WriteDatabase("db", records);
    folder_.Write("list", list);
    folder_.Write("windows", windows);
    Values rows = RandomValues(7 * 48, 9);
    Hdf5File file = Hdf5File::Create(folder_.Path("rows.h5"), "rows.h5");
    file.Write("x", {rows.data(), {7, 3, 4, 4}, DType::kFloat64});
    file.Write("label", {rows.data(), {7}, DType::kFloat64});
    folder_.Write("files", "rows.h5");
  }

  static std::string Source(const std::string& type, int batch) {
    const std::string crops = "transform_param { crop_size: 4 mirror: true scale: 0.01 } ",
                      size = Text(" batch_size: ", batch, " }");
    const std::map<std::string, std::string> settings = {
        {"Data", crops + "data_param { source: 'db' shuffle: true" + size},
        {"ImageData",
         crops + "image_data_param { source: 'list' shuffle: true rand_skip: 5" + size},
        {"WindowData", crops + "window_data_param { source: 'windows'" + size},
        {"HDF5Data", "hdf5_data_param { source: 'files' shuffle: true" + size},
        {"DummyData",
         Text("dummy_data_param { ", ShapeText({batch, 3, 4, 4}), ShapeText({batch}),
              "data_filler { type: 'gaussian' } data_filler { type: 'binomial' trials: 2 } }")}};
    return LayerText("data", type, "", "x label", settings.at(type));
  }

  static std::string NetText(int ranks, const std::string& norm) {
    const std::string conv =
        "convolution_param { num_output: 16 kernel_size: 3 pad: 1 weight_filler { type: 'xavier' } "
        "}";
    std::string text = Source("Data", kWholeBatch / ranks), test = Source("Data", 7);
    text.insert(text.size() - 2, "include { phase: TRAIN }");
    test.insert(test.size() - 2, "include { phase: TEST }");
    return text + test + LayerText("conv1", "Convolution", "x", "a", conv) + norm +
           LayerText("relu", "ReLU", "a", "a") + LayerText("conv2", "Convolution", "a", "b", conv) +
           LayerText("drop", "Dropout", "b", "b") +
           LayerText("fc", "InnerProduct", "b", "y",
                     "inner_product_param { num_output: 3 weight_filler { type: 'xavier' } }") +
           LayerText("loss", "SoftmaxWithLoss", "y label", "loss");
  }

  // What rank 0 hears, and then its weights, which all ranks must have.
  Values Train(int ranks, const std::string& settings, const std::string& norm,
               Precision precision) {
    const SolverDefinition definition =
        SolverDefinition::Parse(Text("base_lr: 0.01 lr_policy: 'fixed' max_iter: 4 display: 2 "
                                     "test_interval: 2 test_iter: 3 snapshot_after_train: false ",
                                     settings, " net_param { ", NetText(ranks, norm), " }"),
                                folder_.Path("solver"));
    std::vector<Values> results(ranks);
    InJob(ranks, precision, [&](const Context& context, int rank) {
      Solver solver(definition, context);
      ScoreKeeper keeper;
      solver.Solve(keeper);
      results[rank] = keeper.heard;
      std::ranges::copy(AllWeights(solver.net()), std::back_inserter(results[rank]));
    });
    for (const Values& result : results) EXPECT_EQ(result, results[0]);
    return results[0];
  }

  const ScratchFolder folder_;
};

TEST_F(RankThreads, TogetherReadTheWholeBatchOfEveryDataLayer) {
  for (const char* type : {"Data", "ImageData", "WindowData", "HDF5Data", "DummyData"}) {
    const auto read = [&](int ranks) {
      std::vector<Values> parts(4 * ranks);
      InJob(ranks, Precision::kFloat32, [&](const Context& context, int rank) {
        Net net(NetDefinition::Parse(kTraining + Source(type, kWholeBatch / ranks),
                                     folder_.Path("net")),
                context);
        for (int run = 0; run < 2; ++run) {
          net.Forward();
          parts[2 * run * ranks + rank] = net.blob("x").GetData();
          parts[(2 * run + 1) * ranks + rank] = net.blob("label").GetData();
        }
      });
      Values all;
      for (const Values& part : parts) all.insert(all.end(), part.begin(), part.end());
      return all;
    };
    EXPECT_EQ(read(3), read(1)) << type;
  }
}

TEST_F(RankThreads, TrainAsOneWithTheWholeBatchWould) {
  for (const char* settings :
       {"momentum: 0.9 clip_gradients: 0.5", "type: 'Adam' momentum: 0.9 iter_size: 2",
        "type: 'BarzilaiBorwein'"}) {
    const Values whole = Train(1, settings, "", Precision::kFloat64);
    for (const int ranks : {2, 4})
      EXPECT_TRUE(Close(Train(ranks, settings, "", Precision::kFloat64), whole, 1e-10)) << settings;
  }
}

TEST_F(RankThreads, NormalizeOverAllWithSyncAndElseShareOnlyTheRunningSums) {
  const auto norm = [](const char* settings) {
    return LayerText("norm", "BatchNorm", "a", "a", settings) +
           LayerText("scale", "Scale", "a", "a", "scale_param { bias_term: true }");
  };
  const std::string joint = norm("batch_norm_param { sync: true }");
  for (const auto& [precision, tolerance] :
       {std::pair{Precision::kFloat64, 1e-10}, {Precision::kFloat32, 1e-5}}) {
    EXPECT_TRUE(Close(Train(3, "momentum: 0.9", joint, precision),
                      Train(1, "momentum: 0.9", joint, precision), tolerance));
  }
  EXPECT_FALSE(Close(Train(3, "", norm(""), Precision::kFloat32),
                     Train(1, "", norm(""), Precision::kFloat32), 1e-4));
}

TEST_F(RankThreads, SendLargeGradientsInSeveralBuckets) {
  const auto wide = [](const std::string& name, const std::string& bottom, int outputs) {
    return LayerText(
        name, "InnerProduct", bottom, name,
        Text("inner_product_param { num_output: ", outputs, " weight_filler { type: 'xavier' } }"));
  };
  const auto gradients = [&](int ranks) {
    const std::string net = Source("DummyData", 4 / ranks) + wide("a", "x", 1100) +
                            wide("b", "a", 1000) + wide("c", "b", 3) +
                            LayerText("loss", "SoftmaxWithLoss", "c label", "loss");
    Values all;
    InJob(ranks, Precision::kFloat32, [&](const Context& context, int rank) {
      Solver solver(
          SolverDefinition::Parse("base_lr: 1 lr_policy: 'fixed' net_param { " + net + " }"),
          context);
      SolverObserver nobody;
      solver.Step(1, nobody);
      if (rank == 0) all = AllWeightDiffs(solver.net());
    });
    return all;
  };
  EXPECT_TRUE(Close(gradients(2), gradients(1)));
}

TEST_F(RankThreads, WarnThatALayerOfTheUsersChoosesItsOwnData) {
  struct Ones : CustomLayer {
    explicit Ones(const Config&) {}
    Shapes Infer(const std::vector<Dims>&) const override { return {{{1}}}; }
    void Forward(const ForwardArrays& arrays) override { arrays.tops[0].values[0] = 1; }
  };
  RegisterLayer<Ones>("Ones");
  const auto definition =
      SolverDefinition::Parse(Text("base_lr: 0.1 lr_policy: 'fixed' net_param { ",
                                   LayerText("ones", "Ones", "", "x", "loss_weight: 1"), " }"),
                              folder_.Path("run"));
  for (const int ranks : {1, 2}) {
    const std::string warnings = WarningsOf([&] {
      InJob(ranks, Precision::kFloat32, [&](const Context& context, int) {
        SolverObserver nobody;
        Solver(definition, context).Step(1, nobody);
      });
    });
    EXPECT_EQ(static_cast<bool>(Contains(warnings, "\"ones\": chooses its own data")), ranks > 1);
  }
}

TEST_F(RankThreads, ResumeEachRanksRecurrentState) {
  const std::string net =
      LayerText("x", "DummyData", "", "x cont",
                Text("dummy_data_param { ", ShapeText({3, 2, 2}), ShapeText({3, 2}),
                     "data_filler { type: 'gaussian' } data_filler { value: 1 } }")) +
      LayerText(
          "lstm", "LSTM", "x cont", "h",
          "recurrent_param { num_output: 2 weight_filler { type: 'xavier' } } loss_weight: 1");
  const auto definition = SolverDefinition::Parse(
      "base_lr: 0.1 lr_policy: 'fixed' snapshot: 2 max_iter: 4 net_param { " + net + " }",
      folder_.Path("run"));
  std::array<Values, 2> weights;
  for (const bool resumes : {false, true}) {
    const auto state =
        resumes ? std::make_unique<SolverState>(folder_.Path("run_iter_2.solverstate")) : nullptr;
    InJob(2, Precision::kFloat32, [&](const Context& context, int rank) {
      Solver solver(definition, context, state.get());
      SolverObserver nobody;
      solver.Solve(nobody);
      if (rank == 1) weights[resumes] = AllWeights(solver.net());
    });
  }
  EXPECT_EQ(weights[0], weights[1]);
}

}  // namespace
}  // namespace crema::testing
