#include "io/files.h"
#include "io/proto/definitions.h"
#include "tests/support/expect.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

TEST(Dialects, MyCaffesStringsNeedNoQuotes) {
  const proto::SolverParameter solver =
      SolverDefinition::Parse(
          "lr_policy: inv # comment\ntype: RMSPROP snapshot_prefix: C:\\runs\\new\n"
          "test_net: [a/b.txt, 'c d'] test_initialization: False")
          .message;
  EXPECT_EQ(solver.lr_policy(), "inv");
  EXPECT_EQ(solver.type(), "RMSProp");
  EXPECT_EQ(solver.snapshot_prefix(), "C:\\runs\\new");
  EXPECT_EQ(solver.test_net(0) + solver.test_net(1), "a/b.txtc d");
  EXPECT_FALSE(solver.test_initialization());
  EXPECT_TRUE(
      Contains(ErrorOf([] { SolverDefinition::Parse("\nnet: type: 'SGD'"); }), "solver:2: "));
}

TEST(Dialects, AStringWithAnImpossibleEscapeHasNone) {
  const auto net_of = [](const std::string& value) {
    return SolverDefinition::Parse("net: " + value).message.net();
  };
  EXPECT_EQ(net_of(R"("D:\data\train")"), R"(D:\data\train)");
  EXPECT_EQ(net_of(R"("C:\Users\")"), R"(C:\Users\)");
  EXPECT_EQ(net_of(R"("a\\b\t\"\x41" 'c')"), "a\\b\t\"Ac");
  const ScratchFolder folder;
  const std::string file = folder.Write("net", "");
  EXPECT_EQ(ResolvePath(".\\net", file), folder.Path("./net"));
}

TEST(Dialects, HintsAreSkippedWithOneNoteAndKeepTheLines) {
  NetDefinition net;
  const std::string notes = WarningsOf([&] {
    net = NetDefinition::Parse(
        "mem_param {\n optimize_train: true }\nlayer { name: 'a' engine: 'MKLDNN' }\n"
        "layer { relu_param { engine: MKL2017 negative_slope: 2 } }\nlayer { relu_param { engine: "
        "CAFFE } }");
  });
  EXPECT_TRUE(Contains(notes, "net:1: mem_param is a hint of TSN's fork"));
  EXPECT_TRUE(Contains(notes, "net:3: layer \"a\": engine is a hint"));
  EXPECT_EQ(std::ranges::count(notes, '\n'), 2);
  EXPECT_EQ(net.message.layer(1).relu_param().ShortDebugString(), "negative_slope: 2");
  EXPECT_EQ(net.message.layer(2).relu_param().engine(), proto::CAFFE);
  EXPECT_EQ(net.origin.Entries("layer")[2]->line, 5);
  EXPECT_TRUE(Contains(WarningsOf([] { NetDefinition::Parse("richness: 1000 layer {}"); }),
                       "net:1: richness is a hint of TSN's fork"));
  EXPECT_TRUE(Contains(WarningsOf([] {
                         EXPECT_EQ(SolverDefinition::Parse("device_id: [2,3]").message.device_id(),
                                   2);
                       }),
                       "--gpu"));
}

TEST(Dialects, WhatWouldChangeTheNumbersIsRefusedWithItsFork) {
  EXPECT_TRUE(Contains(ErrorOf([] { SolverDefinition::Parse("\nstagelr: 1"); }),
                       "solver:2: stagelr is from Intel's fork"));
  for (const auto& [settings, complaint] :
       {std::pair{"loss_param { class_weighting: 2 }", "class_weighting is from SegNet's fork"},
        {"loss_param { normalization: PRE_FIXED }", "PRE_FIXED is from R-FCN's fork"},
        {"data_param { backend: IMAGEDB }", "backend IMAGEDB is from MyCaffe"}}) {
    EXPECT_TRUE(Contains(ErrorOf([text = settings] {
                           NetDefinition::Parse(Text("layer { name: 'a'\n", text, " }"));
                         }),
                         Text("net:2: layer \"a\": ", complaint)));
  }
}

}  // namespace
}  // namespace crema::testing
