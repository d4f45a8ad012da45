#include <google/protobuf/text_format.h>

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
       {std::pair{"batch_norm_param { relu: true }", "relu is from Intel's fork"},
        {"data_param { backend: IMAGEDB }", "backend IMAGEDB is from MyCaffe"}}) {
    EXPECT_TRUE(Contains(ErrorOf([text = settings] {
                           NetDefinition::Parse(Text("layer { name: 'a'\n", text, " }"));
                         }),
                         Text("net:2: layer \"a\": ", complaint)));
  }
}

TEST(Dialects, ARefusalListsEveryMissingFieldOnce) {
  EXPECT_EQ(ErrorOf([] {
              NetDefinition::Parse(
                  "layers { name: 'a' type: MAT_WRITE\n mat_write_param { period: 1 } }\n"
                  "layers { type: MAT_WRITE relu_param { leak: [1, 2] } }\nquantize: true");
            }),
            "net:1: layer \"a\": \"MAT_WRITE\" is not a value of type. The file also needs "
            "mat_write_param (line 2), "
            "leak (line 3), quantize (line 4). A plugin can add a layer: see "
            "docs/migrating.md#layers-of-your-own");
  std::string many;
  for (int i = 0; i < 50; ++i) many += Text("field", i, ": 1\n");
  EXPECT_TRUE(
      Contains(ErrorOf([&] { SolverDefinition::Parse(many); }), "field39 (line 40) and 10 more"));
  // What follows in a file that is no prototxt is not worth listing.
  EXPECT_EQ(ErrorOf([] { NetDefinition::Parse("Dear reader, this is }"); }),
            "net:1: NetParameter has no field \"Dear\"");
}

TEST(Dialects, TheForksSpellingsBecomeTheUsualFields) {
  for (const auto& [theirs, ours] : std::vector<std::pair<std::string, std::string>>{
           {"layers { type: CONVOLUTION3D convolution_param { kernel_depth: 2 kernel_size: 3 "
            "temporal_pad: 1 } }",
            "type: 'Convolution' convolution_param { kernel_size: [2, 3, 3] stride: [1, 1, 1] pad: "
            "[1, 0, 0] }"},
           {"layers { type: POOLING3D pooling_param { kernel_depth: 1 kernel_size: 2 stride: 2 } }",
            "type: 'Pooling' pooling_param { kernel_size: [1, 2, 2] stride: [1, 2, 2] pad: [0, 0, "
            "0] }"},
           {"layers { type: VIDEO_DATA image_data_param { source: 'a' use_image: true new_length: "
            "16 crop_size: 9 } }",
            "type: 'VideoData' transform_param { crop_size: 9 } video_data_param { source: 'a' "
            "use_image: true new_length: 16 }"},
           {"layers { type: SOFTMAX_LOSS softmaxloss_param { ignore_label: 255 } }",
            "type: 'SoftmaxWithLoss' loss_param { ignore_label: 255 }"},
           {"layers { type: CONVOLUTION convolution_param { hole_h: 2 hole_w: 4 } }",
            "type: 'Convolution' convolution_param { dilation: [2, 4] }"},
           {"layers { type: DATA data_param { shuffle_pool_size: 10 } transform_param { "
            "crop_height: 3 crop_width: 4 } }",
            "type: 'Data' data_param { shuffle: true } transform_param { crop_h: 3 crop_w: 4 }"}}) {
    proto::LayerParameter wanted;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString("name: '' " + ours, &wanted));
    EXPECT_EQ(NetDefinition::Parse(theirs).message.layer(0).DebugString(), wanted.DebugString());
  }
  EXPECT_TRUE(Contains(
      ErrorOf([] { NetDefinition::Parse("layer { convolution_param { dilation: 2\nhole: 2 } }"); }),
      "net:2: layer \"\": hole spells the dilation"));
}

}  // namespace
}  // namespace crema::testing
