// Subclasses of Caffe's solvers, callbacks, the registry and NCCL.
#include <cstdlib>

#include "tests/compat/own_solvers.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"
#include "tests/support/scratch_folder.h"

namespace caffe {
REGISTER_SOLVER_CLASS(Adamax);
}

namespace crema::testing {
namespace {

using caffe::Caffe;
using caffe::SmallProblem;
using SolverPointer = boost::shared_ptr<caffe::Solver<float>>;
using Solvers = caffe::SolverRegistry<float>;

class CaffeSolver : public ::testing::Test {
 protected:
  CaffeSolver() { Caffe::set_mode(on_gpu_ ? Caffe::GPU : Caffe::CPU); }
  ~CaffeSolver() override { Caffe::set_solver_count(1); }

  std::string Snapshots() const {
    return " snapshot: 3 snapshot_prefix: '" + folder_.Path("s") + "'";
  }

  // A net that reads eight records.
  caffe::SolverParameter OnRecords(int batch, const std::string& more) const {
    caffe::SolverParameter param = SmallProblem(more + " random_seed: 1 test_iter: 3");
    param.mutable_test_iter()->RemoveLast();
    param.clear_net_param();
    param.set_net(folder_.Write(
        "net",
        LayerText("in", "Data", "", "x label",
                  Text("transform_param { scale: 0.1 } data_param { backend: LMDB source: '",
                       records_, "' batch_size: ", batch, " }")) +
            LayerText("y", "InnerProduct", "x", "y",
                      "inner_product_param { num_output: 3 weight_filler { type: 'xavier' } }") +
            LayerText("loss", "SoftmaxWithLoss", "y label", "loss")));
    return param;
  }

  static std::vector<std::string> Records() {
    std::vector<std::string> records(8);
    for (int i = 0; i < 8; ++i) records[i] = ImageRecord(2, 1, 1, {1.0 * i, 9.0 - i % 5}, i % 3);
    return records;
  }

  const ScratchFolder folder_;
  const std::string records_ = folder_.WriteDatabase("records", Records());
  const bool on_gpu_ = std::getenv("CREMA_TEST_GPU") != nullptr;
};

TEST_F(CaffeSolver, SubclassesAndCallbacksTrainToCaffesWeights) {
  // What TrainEach<double> returns on Caffe 1.0.
  const std::map<std::string, Values> recorded = {
      {"Adamax",
       {0.9618290, -0.6247304, -0.2808434, 0.8310381, -0.2073657, -0.6971556, 0.8384138,
        -0.3725743}},
      {"Looping",
       {0.9320954, -0.7300991, -0.2807727, 0.9542120, -0.3760926, -0.5785818, 0.9510273,
        -0.3174178}},
      {"Meddling",
       {0.9538655, -0.7116314, -0.2932517, 0.9267408, -0.3821658, -0.6069926, 0.5123609,
        -0.3904517}},
      {"Rescaling",
       {1.2902614, -1.0525212, -0.4070393, 1.0420722, -0.0348408, -0.6210059, 1.0316271,
        -0.3995183}},
      {"Sawtooth",
       {1.0395077, -0.7187140, -0.3017220, 0.9615324, -0.3428577, -0.6017993, 0.9395055,
        -0.3560851}},
      {"Shrinking",
       {0.9318137, -0.3773556, -0.3285759, 0.5803056, -0.0136391, -0.6662250, 0.5796051,
        -0.3177056}}};
  for (const auto& trained : {caffe::TrainEach<float>(), caffe::TrainEach<double>()}) {
    for (const auto& [name, want] : recorded)
      EXPECT_TRUE(Close(trained.at(name), want, 2e-6)) << name;
  }
}

template <template <typename> class Stock>
void ExpectSubclassLikeStock(const std::string& settings) {
  struct Subclass : Stock<float> {
    using Stock<float>::Stock;
  };
  Stock<float> stock(SmallProblem(settings));
  Subclass subclass(SmallProblem(settings));
  EXPECT_TRUE(Close(Trained(subclass), Trained(stock))) << stock.type();
}

TEST_F(CaffeSolver, TheUpdateInPartsIsTheUpdateInOneSweep) {
  ExpectSubclassLikeStock<caffe::SGDSolver>("l1_decay: 0.02 clip_value: 0.3");
  ExpectSubclassLikeStock<caffe::NesterovSolver>("");
  ExpectSubclassLikeStock<caffe::AdaGradSolver>("momentum: 0");
  ExpectSubclassLikeStock<caffe::RMSPropSolver>("momentum: 0 rms_decay: 0.7 delta_in_root: true");
  ExpectSubclassLikeStock<caffe::AdaDeltaSolver>("");
  ExpectSubclassLikeStock<caffe::AdamSolver>("");
}

TEST_F(CaffeSolver, ASubclassGetsTheRuleThatItNames) {
  struct Named : caffe::SGDSolver<double> {
    Named() : SGDSolver(SmallProblem(), "Adam") {}
  } named;
  caffe::AdamSolver<double> stock(SmallProblem());
  EXPECT_TRUE(Close(Trained(named), Trained(stock)));
}

template <class Subclass>
void ExpectResumes(const std::string& settings, const std::string& state) {
  Subclass unbroken(SmallProblem(settings)), resumed(SmallProblem(settings));
  const Values want = Trained(unbroken);
  Prepare(resumed);
  resumed.Restore(state.c_str());
  EXPECT_EQ(resumed.iter(), 3);
  resumed.Solve();
  EXPECT_EQ(WeightsIn(resumed), want) << state;
}

TEST_F(CaffeSolver, SubclassesResumeWithTheirOwnState) {
  const std::string state = folder_.Path("s_iter_3.solverstate");
  ExpectResumes<caffe::SawtoothSolver<double>>(Snapshots(), state);
  ExpectResumes<caffe::AdamaxSolver<float>>(Snapshots() + "snapshot_format: HDF5", state + ".h5");
  ExpectResumes<caffe::AdamaxSolver<float>>(Snapshots(), state);
  caffe::SGDSolver<float> other(SmallProblem());
  EXPECT_TRUE(Contains(ErrorOf([&] { other.Restore(state.c_str()); }), "has 6 history blobs"));
}

TEST_F(CaffeSolver, AnUpdateOutsideStepCountsOnce) {
  caffe::LoopingSolver<float> solver(SmallProblem());
  solver.ApplyUpdate();
  solver.ApplyUpdate();
  EXPECT_EQ(solver.iter(), 2);
  solver.Step(1);
  EXPECT_EQ(solver.iter(), 3);
  solver.Solve();
  EXPECT_EQ(solver.iter(), 6);
}

TEST_F(CaffeSolver, TheRegistryMakesEachTypeItsClass) {
  const SolverPointer own(Solvers::CreateSolver(SmallProblem("type: 'Adamax'")));
  EXPECT_NE(dynamic_cast<caffe::AdamaxSolver<float>*>(own.get()), nullptr);
  EXPECT_EQ(own->param().type(), "Adamax");
  const std::vector<std::string> types = Solvers::SolverTypeList();
  EXPECT_EQ(types.size(), 9);
  for (const std::string& type : types) {
    const SolverPointer solver(
        Solvers::CreateSolver(SmallProblem("momentum: 0 type: '" + type + "'")));
    EXPECT_EQ(solver->type(), type);
  }
  EXPECT_TRUE(
      Contains(ErrorOf([] { Solvers::CreateSolver(SmallProblem("type: 'Adamix'")); }), "Adamax"));
  EXPECT_TRUE(Contains(ErrorOf([] { Solvers::AddCreator("SGD", nullptr); }), "registered twice"));
}

TEST_F(CaffeSolver, OnlyASubclassMayHaveAPolicyOfItsOwn) {
  caffe::SGDSolver<float> stock(SmallProblem("lr_policy: 'sawtooth'"));
  caffe::AdamaxSolver<float> subclass(SmallProblem("lr_policy: 'sawtooth'"));
  EXPECT_TRUE(Contains(ErrorOf([&] { stock.Step(1); }), "\"sawtooth\" is unknown"));
  EXPECT_TRUE(Contains(ErrorOf([&] { subclass.Step(1); }), "\"sawtooth\" is unknown"));
}

TEST_F(CaffeSolver, ActionsSnapshotAndStopASubclass) {
  caffe::AdamaxSolver<float> solver(SmallProblem(Snapshots() + "snapshot: 0"));
  solver.SetActionFunction([&] {
    return solver.iter() == 2   ? caffe::SolverAction::SNAPSHOT
           : solver.iter() == 5 ? caffe::SolverAction::STOP
                                : caffe::SolverAction::NONE;
  });
  solver.Solve();
  EXPECT_EQ(solver.iter(), 5);
  EXPECT_EQ(folder_.List(),
            (std::vector<std::string>{"records", "s_iter_2.caffemodel", "s_iter_2.solverstate"}));
  solver.Init(SmallProblem("max_iter: 1"));
  solver.Solve();
  EXPECT_EQ(solver.iter(), 1);
}

TEST_F(CaffeSolver, ALossThatIsNotFiniteLeavesTheWeights) {
  caffe::AdamaxSolver<float> solver(SmallProblem());
  Prepare(solver);
  const Values before = WeightsIn(solver);
  solver.net()->input_blobs()[1]->mutable_cpu_data()[0] = NAN;
  EXPECT_TRUE(Contains(ErrorOf([&] { solver.Step(2); }), "not finite at iteration 0"));
  EXPECT_EQ(WeightsIn(solver), before);
}

TEST_F(CaffeSolver, TwoRanksTrainAsOneWithTwiceTheBatch) {
  for (const std::string type : {"type: 'Adam'", "type: 'Adamax'"}) {
    Caffe::set_solver_count(1);
    const SolverPointer alone(Solvers::CreateSolver(OnRecords(4, type + Snapshots())));
    alone->Solve();
    Caffe::set_solver_count(2);
    const std::string state = folder_.Path("s_iter_3.solverstate");
    for (const char* restore : {static_cast<const char*>(nullptr), state.c_str()}) {
      const SolverPointer root(Solvers::CreateSolver(OnRecords(2, type)));
      if (restore) root->Restore(restore);
      if (on_gpu_ && !Caffe::CheckDevice(1)) GTEST_SKIP() << "it takes two GPUs";
      caffe::NCCL<float>(root).Run({0, 1}, restore);
      EXPECT_TRUE(Close(WeightsIn(*root), WeightsIn(*alone))) << type;
    }
  }
}

TEST_F(CaffeSolver, NcclSaysWhatItLacks) {
  const SolverPointer early(Solvers::CreateSolver(OnRecords(2, "")));
  Caffe::set_solver_count(2);
  EXPECT_TRUE(Contains(ErrorOf([&] { caffe::NCCL<float>{early}; }), "before making the solver"));
  const SolverPointer root(Solvers::CreateSolver(OnRecords(2, "")));
  caffe::NCCL<float> nccl(root);
  EXPECT_TRUE(Contains(ErrorOf([&] { nccl.Run({0, 1, 2}, nullptr); }), "was given 3 GPUs"));
  EXPECT_TRUE(Contains(ErrorOf([&] { nccl.Broadcast(); }), "has not joined"));
  if (on_gpu_) return;  // There a rank's failure ends the process.
  root->SetActionFunction([]() -> caffe::SolverAction::Enum { Fail("the root's own error"); });
  EXPECT_EQ(ErrorOf([&] { nccl.Run({0, 1}, nullptr); }), "the root's own error");
}

// The values are those of Caffe 1.0.
TEST_F(CaffeSolver, ANetTellsWhatItsPrototxtDeclares) {
  const std::string two = " inner_product_param { num_output: 2 }";
  caffe::Net<float> net(
      folder_.Write(
          "net",
          InputText("x", {3, 2}) + InputText("label", {3}) +
              LayerText("a", "InnerProduct", "x", "a",
                        "param { lr_mult: 0 } param { lr_mult: 0 }" + two) +
              LayerText("b", "InnerProduct", "a", "b", "param { name: 'w' }" + two) +
              LayerText("norm", "BatchNorm", "b", "b") +
              LayerText("c", "InnerProduct", "b", "c", "param { name: 'w' decay_mult: 2 }" + two) +
              LayerText("loss", "SoftmaxWithLoss", "c label", "loss")),
      caffe::TRAIN);
  const auto flags = [](const std::vector<bool>& values) {
    std::string text;
    for (const bool value : values) text += value ? '1' : '0';
    return text;
  };
  EXPECT_EQ(flags(net.layer_need_backward()), "0001111");
  EXPECT_EQ(flags(net.bottom_need_backward()[3]), "0");
  EXPECT_EQ(flags(net.bottom_need_backward()[6]), "10");
  EXPECT_EQ(flags(net.has_params_lr()), "11001110");
  EXPECT_EQ(flags(net.has_params_decay()), "00100000");
  EXPECT_EQ(net.param_owners(), (std::vector{-1, -1, -1, -1, -1, -1, -1, 2, -1}));
  EXPECT_EQ(net.param_display_names(),
            (std::vector<std::string>{"0", "1", "w", "1", "0", "1", "2", "w", "1"}));
  EXPECT_EQ(net.param_names_index(), (std::map<std::string, int>{{"w", 2}}));

  caffe::NetParameter all = SmallProblem().net_param(), kept;
  all.mutable_layer(4)->add_include()->add_stage("learning");
  caffe::Net<float>::FilterNet(all, &kept);
  net.Init(kept);
  EXPECT_EQ(net.layer_names(), (std::vector<std::string>{"in", "first", "tanh", "second"}));
  all.mutable_state()->add_stage("learning");
  EXPECT_TRUE(caffe::Net<float>::StateMeetsRule(all.state(), all.layer(4).include(0), "loss"));
}

TEST_F(CaffeSolver, DebugInfoCanBeTurnedOnAndOff) {
  struct Lines : google::LogSink {
    Lines() { google::AddLogSink(this); }
    ~Lines() override { google::RemoveLogSink(this); }
    void send(google::LogSeverity, const char*, const char*, int, const google::LogMessageTime&,
              const char* line, size_t size) override {
      text.append(line, size) += '\n';
    }
    std::string text;
  };
  caffe::NetParameter param = SmallProblem().net_param();
  param.mutable_layer(1)->mutable_inner_product_param()->mutable_bias_filler()->set_value(9);
  for (const int layers : {5, 4}) {
    param.mutable_layer()->DeleteSubrange(layers, param.layer_size() - layers);
    caffe::Net<float> net(param);
    const int level = std::exchange(FLAGS_minloglevel, 0);
    Lines lines;
    net.Forward();
    EXPECT_EQ(lines.text, "");
    net.set_debug_info(true);
    net.ForwardBackward();
    FLAGS_minloglevel = level;
    EXPECT_TRUE(Contains(lines.text, "[Forward] Layer first, top blob hidden data: 9\n"));
    EXPECT_TRUE(Contains(lines.text, "[Forward] Layer tanh, top blob hidden data: 1\n"));
    EXPECT_TRUE(Contains(lines.text, "[Backward] All net params"));
  }
}

}  // namespace
}  // namespace crema::testing
