// The forks' layers and weights, on worked examples. tests/python/test_forks.py has OpenCV's.
#include <cmath>
#include <cstring>

#include "io/proto/definitions.h"
#include "runtime/weights/weights_file.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

struct Given {
  Shape shape;
  Values values;
};

// One layer, with bottoms x0, x1 and so on.
std::unique_ptr<Net> Alone(const std::string& type, const std::string& settings,
                           const std::vector<Given>& bottoms, const std::string& tops = "y",
                           const std::string& head = "") {
  std::string text = head, names;
  for (size_t i = 0; i < bottoms.size(); ++i) {
    text += InputText(Text('x', i), bottoms[i].shape);
    names += Text('x', i, ' ');
  }
  auto net = MakeNet(text + LayerText("it", type, names, tops, settings));
  for (size_t i = 0; i < bottoms.size(); ++i) net->input(Text('x', i)).SetData(bottoms[i].values);
  return net;
}

Values Result(const std::unique_ptr<Net>& net, const std::string& top = "y") {
  net->Forward();
  return net->blob(top).GetData();
}

Values Counting(int count) {
  Values values(count);
  for (int i = 0; i < count; ++i) values[i] = i;
  return values;
}

TEST(ForkLayers, BoxAnnotatorKeepsEachImagesHardestRegions) {
  Values boxes(25);
  boxes[5] = boxes[20] = 1;
  const auto net = Alone(
      "BoxAnnotatorOHEM", "box_annotator_ohem_param { roi_per_img: 2 }",
      {{{5, 5}, boxes}, {{5}, {3, 0, 9, 3, 1}}, {{5}, {1, 2, 3, 4, 5}}, {{5, 2}, Counting(10)}},
      "y weights");
  EXPECT_EQ(Result(net), Values({1, 2, 3, -1, 5}));
  EXPECT_EQ(Result(net, "weights"), Values({0, 1, 2, 3, 4, 5, 0, 0, 8, 9}));
}

// Scores of three classes, whose best are these.
Values OneHot(const std::vector<int>& classes) {
  Values scores(3 * classes.size());
  for (size_t i = 0; i < classes.size(); ++i) scores[3 * i + classes[i]] = 1;
  return scores;
}

TEST(ForkLayers, GreedyDecodingMergesRepeatsAndDropsBlanks) {
  const Given scores{{5, 2, 3}, OneHot({1, 0, 1, 0, 0, 2, 1, 2, 2, 0})};
  EXPECT_EQ(Result(Alone("CTCGreedyDecoder", "", {scores})),
            Values({1, 1, 2, -1, -1, 2, -1, -1, -1, -1}));
  EXPECT_EQ(
      Result(Alone("CTCGreedyDecoder",
                   "ctc_decoder_param { blank_index: -1 ctc_merge_repeated: false }", {scores})),
      Values({1, 1, 0, 1, -1, 0, 0, 0, -1, -1}));
  // Right; too short; too long; right, with no labels.
  EXPECT_EQ(Result(Alone("LabelsequenceAccuracy", "",
                         {{{4, 3, 3}, OneHot({1, 0, 1, 1, 1, 1, 1, 2, 1, 0, 0, 0})},
                          {{4, 3}, {1, 0, 1, 1, 1, 0, 1, 2, 0, 0, 0, 0}}})),
            Values({0.5}));
  EXPECT_EQ(Result(Alone("ContinuationIndicator",
                         "continuation_indicator_param { time_step: 3 batch_size: 2 }", {})),
            Values({0, 0, 1, 1, 1, 1}));
}

TEST(ForkLayers, CtcNamesLabelsThatItCannotUse) {
  const auto error = [](const Values& labels) {
    return ErrorOf([&] {
      Result(Alone("CtcLoss", "", {{{2, 2, 3}, Values(12)}, {{2, 2}, labels}}));
    });
  };
  EXPECT_TRUE(Contains(error({1, 2, 1, 1}),
                       "labels of sample 1 of the batch need 3 steps, but the scores have only 2"));
  EXPECT_TRUE(Contains(error({1, 2, 3, 0}), "sample 1 of the batch has label 3"));
}

TEST(ForkLayers, SegAccuracyScoresPixelsAndMayKeepCounting) {
  // The best classes are 0, 1, 1, 1 and 0. No pixel has or is given class 2.
  const Given scores{{1, 3, 1, 5}, {1, 0, 1, 0, 1, 0, 1, 1, 1, 0, 0, 0, 0, 0, 0}};
  for (const bool reset : {true, false}) {
    const auto net = Alone(
        "SegAccuracy", Text("seg_accuracy_param { ignore_label: [254, 255] reset: ", reset, " }"),
        {scores, {{1, 1, 1, 5}, {0, 0, 0, 1, 255}}});
    EXPECT_TRUE(Close(Result(net), {2. / 4, (1. / 3 + 1) / 2, (1. / 3 + 1. / 3 + 1) / 3}));
    net->input("x1").SetData(Values{0, 1, 1, 254, 0});
    EXPECT_TRUE(
        Close(Result(net), reset ? Values{1, 1, 1}
                                 : Values{6. / 8, (3. / 5 + 1) / 2, (3. / 5 + 3. / 5 + 1) / 3}));
  }
}

TEST(ForkLayers, MarginsAreEasedInRunByRun) {
  const auto net =
      Alone("MarginInnerProduct",
            "margin_inner_product_param { num_output: 2 base: 12 gamma: 1 lambda_min: 3.5 }",
            {{{1, 2}, {1, 0}}, {{1}, {0}}}, "y lambda");
  for (const double lambda : {6.0, 4.0, 3.5}) EXPECT_TRUE(Close(Result(net, "lambda"), {lambda}));
  EXPECT_EQ(Result(net), Values({0, 0}));  // Weights of length 0 give no NaN.
}

TEST(ForkLayers, WeightsThatDoNotLearnAreNotRescaledInPlace) {
  const auto net = Alone(
      "InnerProduct", "param { lr_mult: 0 } inner_product_param { num_output: 1 normalize: true }",
      {{{1, 2}, {1, 2}}});
  net->weights("it")[0]->SetData(Values{3, 4});
  EXPECT_TRUE(Close(Result(net), {2.2}));
  EXPECT_EQ(AllWeights(*net), Values({3, 4, 0}));
}

TEST(ForkLayers, FillersReadAFileOrDrawUnitVectors) {
  const ScratchFolder folder;
  const auto weights = [&](const std::string& filler) {
    return AllWeights(*Alone(
        "InnerProduct",
        "inner_product_param { num_output: 2 bias_term: false weight_filler { " + filler + " } }",
        {{{1, 2}, {0, 0}}}));
  };
  const auto from = [&](const std::string& text) {
    return weights("type: 'file' file: " + Quoted(folder.Write("values", text)));
  };
  EXPECT_EQ(from("\xef\xbb\xbf"
                 "1 0.5\r\n-2\t1e1\r\n"),
            Values({1, 0.5, -2, 10}));
  EXPECT_TRUE(
      Contains(ErrorOf([&] { from("1 2 3"); }), "values: has 3 numbers, but the blob needs 4"));
  EXPECT_TRUE(Contains(ErrorOf([&] { from("1,2,3,4"); }), "\"1,2,3,4\" is not a finite number"));
  const Values drawn = weights("type: 'gaussian_unitball'");
  EXPECT_TRUE(Close({std::hypot(drawn[0], drawn[1]), std::hypot(drawn[2], drawn[3])}, {1, 1}));
}

TEST(ForkLayers, C3dsBlobsHaveFiveAxes) {
  const auto net =
      Alone("InnerProduct", "inner_product_param { num_output: 1 }", {{{1, 2}, {1, 10}}});
  StoredBlobs blobs;
  // Version 1.0 has the five sizes as fields 1 to 5, and the floats 2 and 3 as field 6.
  using namespace std::string_literals;
  ASSERT_TRUE(blobs.Add()->ParseFromString(
      "\x08\1\x10\1\x18\1\x20\1\x28\2\x32\x08\0\0\0\x40\0\0\x40\x40"s));
  proto::BlobProto& bias = *blobs.Add();
  bias.mutable_shape()->mutable_dim()->Resize(5, 1);
  bias.add_data(100);
  LoadLayer(blobs, net->model().graph.nodes.back(), net->model());
  EXPECT_EQ(Result(net), Values({132}));
}

TEST(ForkLayers, PriorBoxTruncatesItsSizes) {
  const auto net =
      Alone("PriorBox",
            "prior_box_param { min_size: 4.9 max_size: 9.9 aspect_ratio: [4, 0.25] clip: true }",
            {{{3, 1, 1, 1}, Values(3)}, {{1, 1, 10, 5}, Values(50)}});
  Values want = {.1, .3, .9, .7, 0, .2, 1, .8, 0, .4, 1, .6, .3, .1, .7, .9};
  want.resize(32, 0.1);
  EXPECT_TRUE(Close(Result(net), want));
}

TEST(ForkLayers, DetectionOutputSuppressesOrdersAndSaysWhenThereIsNothing) {
  Values priors = {0, 0, .5, .5, 0, 0, .5, .6, .5, .5, 1, 1};
  priors.resize(24, 0.5);
  Values offsets(24);
  offsets[10] = 0.2;
  const Values scores = {0, .6, .9, 0, .7, .1, 0, .8, .1, /* The second image: */ 1,
                         0, 0,  1,  0, 0,  1,  0, 0};
  const auto net = Alone("DetectionOutput",
                         "detection_output_param { num_classes: 3 confidence_threshold: 0.2 }",
                         {{{2, 12}, offsets}, {{2, 9}, scores}, {{1, 2, 12}, priors}});
  EXPECT_TRUE(Close(Result(net),
                    {0, 1, .8, .5, .5, 1.1, 1, 0, 1, .7, 0, 0, .5, .6, 0, 2, .9, 0, 0, .5, .5}));
  EXPECT_EQ(net->blob("y").shape(), Shape({1, 1, 3, 7}));
  net->input("x1").SetData(Values(18));
  EXPECT_EQ(Result(net), Values({0, -1, -1, -1, -1, -1, -1, 1, -1, -1, -1, -1, -1, -1}));
}

TEST(ForkLayers, ProposalMovesClipsAndSuppressesAnchors) {
  // Three cells in a row, each with a 16 × 16 anchor. The last moves onto the second.
  Values offsets(12);
  offsets[2] = -1;
  offsets[9] = std::log(0.5);
  const auto net = Alone(
      "Proposal", "proposal_param { ratio: 1 scale: 1 min_size: 4 }",
      {{{1, 2, 1, 3}, {0, 0, 0, .5, .7, .9}}, {{1, 4, 1, 3}, offsets}, {{1, 3}, {14, 100, 1}}},
      "y scores");
  EXPECT_TRUE(Close(Result(net), {0, 16, 0, 32, 13, 0, 0, 4, 16, 12}));
  EXPECT_TRUE(Close(net->blob("scores").GetData(), {.9, .5}));
}

TEST(ForkLayers, RegionPoolingCutsBinsAndChecksTheImage) {
  const Given regions{{2, 5}, {1, 0, 0, 5, 2, 0, 20, 20, 30, 30}};
  const auto net =
      Alone("ROIPooling", "roi_pooling_param { pooled_h: 1 pooled_w: 2 spatial_scale: 0.5 }",
            {{{2, 1, 3, 4}, Counting(24)}, regions});
  EXPECT_EQ(Result(net), Values({17, 19, 0, 0}));
  net->input("x1").SetData(Values{0, 0, 0, 1, 1, 2, 0, 0, 1, 1});
  EXPECT_TRUE(
      Contains(ErrorOf([&] { net->Forward(); }), "region 1 is in image 2, but the batch has 2"));

  EXPECT_EQ(Result(Alone("PSROIPooling",
                         "psroi_pooling_param { spatial_scale: 1 output_dim: 1 group_size: 2 }",
                         {{{1, 4, 2, 4}, Counting(32)}, {{1, 5}, {0, 0, 0, 3, 1}}})),
            Values({0.5, 10.5, 20.5, 30.5}));
}

TEST(ForkLayers, RegionPoolingChecksAPlaceholderShapeOnlyWhenItRuns) {
  const auto net = Alone("ROIPooling", "roi_pooling_param { pooled_h: 1 pooled_w: 1 }",
                         {{{1, 1, 3, 4}, Counting(12)}, {{1, 4}, Values(4)}});
  EXPECT_TRUE(Contains(ErrorOf([&] { net->Forward(); }),
                       "layer \"it\": the regions need the shape (regions, 5), not (1, 4)"));
  net->input("x1").Reshape({1, 5});
  net->input("x1").SetData(Values{0, 0, 0, 1, 1});
  EXPECT_EQ(Result(net), Values({5}));
}

TEST(ForkLayers, NormalizeLearnsAScaleOnlyIfThePrototxtSpeaksOfOne) {
  for (const std::string settings : {"", "norm_param {}", "param { lr_mult: 2 }"}) {
    const auto net = Alone("Normalize", settings, {{{1, 2}, {3, 4}}});
    EXPECT_TRUE(Close(Result(net), {0.6, 0.8}));
    EXPECT_EQ(net->weights("it").size(), settings.empty() ? 0 : 1);
  }
}

TEST(ForkLayers, SmoothL1LossIsSquareNearZero) {
  const auto net = Alone("SmoothL1Loss", "smooth_l1_loss_param { sigma: 2 }",
                         {{{2, 1}, {.1, 3}}, {{2, 1}, {0, 1}}, {{2, 1}, {2, 1}}, {{2, 1}, {1, 3}}});
  EXPECT_TRUE(Close(Result(net), {(4 * .2 * .2 / 2 + 3 * (2 - .125)) / 2}));
}

TEST(ForkLayers, CenterLossMovesItsCentresWhateverTheLossWeight) {
  const auto net =
      Alone("CenterLoss",
            "center_loss_param { num_output: 3 center_filler { value: 1 } } loss_weight: 0.1",
            {{{3, 1}, {2, 5, 0}}, {{3}, {0, 0, 2}}}, "y", kTraining + kForceBackward);
  EXPECT_TRUE(Close(Result(net), {(1 + 16 + 1) / 6.0}));
  net->Backward();
  EXPECT_TRUE(Close(net->input("x0").GetDiff(), {.1 / 3, .4 / 3, -.1 / 3}));
  EXPECT_TRUE(Close(AllWeightDiffs(*net), {-5 / 3.0, 0, .5}));
}

TEST(ForkLayers, BnOfSegNetAlwaysUsesTheBatch) {
  const auto net = Alone("BN", "bn_param { scale_filler { value: 2 } shift_filler { value: 1 } }",
                         {{{2, 1, 1, 1}, {1, 5}}}, "y mean variance");
  EXPECT_TRUE(Close(Result(net), {-1, 3}));
  EXPECT_TRUE(Close(net->blob("mean").GetData(), {3}));
  EXPECT_TRUE(Close(net->blob("variance").GetData(), {4}));
  EXPECT_TRUE(Close(
      Result(Alone(
          "BN",
          "bn_param { bn_mode: INFERENCE scale_filler { value: 2 } shift_filler { value: 1 } }",
          {{{2, 1, 1, 1}, {1, 5}}})),
      {3, 11}));
}

TEST(ForkLayers, BnOfPspNetKeepsMovingAverages) {
  const std::string settings = "bn_param { slope_filler { value: 2 } momentum: 0.75 eps: 0 }";
  const auto training = Alone("BN", settings, {{{2, 1, 1, 1}, {1, 5}}}, "y", kTraining);
  EXPECT_TRUE(Close(Result(training), {-2, 2}));
  EXPECT_TRUE(Close(AllWeights(*training), {2, 0, .75, 1}));
  const auto testing = Alone("BN", settings, {{{2, 1, 1, 1}, {1, 5}}});
  for (int i = 2; i < 4; ++i)
    testing->weights("it")[i]->SetData(training->weights("it")[i]->GetData());
  EXPECT_TRUE(Close(Result(testing), {.5, 8.5}));
}

TEST(ForkLayers, UnpoolingPutsMaximaBack) {
  const auto net = MakeNet(InputText("x", {1, 1, 3, 3}) +
                           LayerText("pool", "Pooling", "x", "small mask",
                                     "pooling_param { kernel_size: 2 stride: 2 }") +
                           LayerText("up", "Upsample", "small mask", "y",
                                     "upsample_param { pad_out_h: true pad_out_w: true }"));
  net->input("x").SetData(Values{1, 9, 3, 4, 5, 6, 8, 7, 2});
  EXPECT_EQ(Result(net), Values({0, 9, 0, 0, 0, 6, 8, 0, 2}));
  EXPECT_TRUE(Contains(ErrorOf([] {
                         Result(Alone("Upsample", "", {{{1, 1, 1, 1}, {1}}, {{1, 1, 1, 1}, {4}}}));
                       }),
                       "the mask has the place 4"));
}

TEST(ForkLayers, RearrangeAsTheirForksDo) {
  const Values reorganised = {0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15};
  EXPECT_EQ(Result(Alone("Reorg", "reorg_param { stride: 2 }", {{{1, 4, 2, 2}, Counting(16)}})),
            reorganised);
  EXPECT_EQ(Result(Alone("Reorg", "reorg_param { stride: 2 reverse: true }",
                         {{{1, 4, 2, 2}, reorganised}})),
            Counting(16));
  const Given x{{2, 3}, Counting(6)};
  EXPECT_EQ(Result(Alone("Reverse", "", {x})), Values({3, 4, 5, 0, 1, 2}));
  EXPECT_EQ(Result(Alone("Transpose", "transpose_param { dim: [1, 0] }", {x})),
            Values({0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(Result(Alone("CropCenter", "crop_center_param { crop_size: [0, 1] }", {x})),
            Values({1, 4}));
}

TEST(ForkLayers, Relu6AndUnscaledDropout) {
  const Given x{{4}, {-2, 4, 6, 8}};
  EXPECT_EQ(Result(Alone("ReLU6", "relu6_param { negative_slope: 0.5 }", {x})),
            Values({-1, 4, 6, 6}));
  const std::string unscaled = "dropout_param { dropout_ratio: 0.25 scale_train: false }";
  EXPECT_EQ(Result(Alone("Dropout", unscaled, {x})), Values({-1.5, 3, 4.5, 6}));
  const Values kept = Result(Alone("Dropout", unscaled, {{{400}, Values(400, 1)}}, "y", kTraining));
  EXPECT_EQ(std::ranges::count(kept, 0) + std::ranges::count(kept, 1), 400);
  EXPECT_NEAR(std::ranges::count(kept, 0), 100, 35);
}

TEST(ForkLayers, LstmIsCaffesWithTheBiasLastAndStartsAfresh) {
  const Given x{{3, 2, 4}, RandomValues(24, 1)};
  const auto usual =
      Alone("LSTM", "recurrent_param { num_output: 5 }", {x, {{3, 2}, {0, 0, 1, 1, 1, 1}}});
  const auto fork = Alone("Lstm", "lstm_param { num_output: 5 clipping_threshold: 0.001 }", {x},
                          "y", kForceBackward);
  RandomizeWeights(*usual, 2);
  for (const auto& [to, from] : {std::pair{0, 0}, {1, 2}, {2, 1}})
    fork->weights("it")[to]->SetData(usual->weights("it")[from]->GetData());
  EXPECT_TRUE(Close(Result(fork), Result(usual)));
  EXPECT_TRUE(Close(Result(fork), Result(usual)));
  fork->blob("y").SetDiff(Values(30, 100));
  fork->Backward();
  // Each of the six rows of gates adds at most the threshold.
  EXPECT_NEAR(std::ranges::max(fork->weights("it")[2]->GetDiff()), 0.006, 1e-6);
}

class ForkWeights : public ::testing::Test {
 protected:
  static proto::BlobProto BlobOf(const Shape& shape, const Values& values) {
    proto::BlobProto blob;
    for (const int64_t size : shape.sizes()) blob.mutable_shape()->add_dim(size);
    blob.mutable_data()->Add(values.begin(), values.end());
    return blob;
  }

  // Of the input (1, 3), in a net with one such layer.
  Values ResultWith(const std::string& type, const std::vector<proto::BlobProto>& blobs,
                    const std::string& trailer = "") {
    proto::NetParameter file;
    file.add_layer()->set_name("it");
    for (const proto::BlobProto& blob : blobs) *file.mutable_layer(0)->add_blobs() = blob;
    const auto net = LoadNet(
        NetDefinition::Parse(InputText("x", {1, 2, 1, 1}) + LayerText("it", type, "x", "y")),
        folder_.Write("weights", file.SerializeAsString() + trailer), TestContext());
    net->input("x").SetData(Values{1, 3});
    return Result(net);
  }

  const ScratchFolder folder_;
};

TEST_F(ForkWeights, BatchNormIsReadInEveryForksOrder) {
  const auto channels = [](const Shape& shape) {
    return std::array{BlobOf(shape, {3, 1}), BlobOf(shape, {4, 1}), BlobOf(shape, {2, -1}),
                      BlobOf(shape, {10, 20})};
  };
  const auto [mean, variance, scale, bias] = channels({2});
  EXPECT_TRUE(
      Close(ResultWith("BatchNorm", {mean, variance, BlobOf({1}, {1}), scale, bias}), {8, 18}));
  EXPECT_TRUE(
      Close(ResultWith("BatchNorm", {mean, variance, BlobOf({2}, {1, 1}), scale, bias}), {8, 18}));
  const auto old = channels({1, 2, 1, 1});
  EXPECT_TRUE(
      Close(ResultWith("BatchNorm", {old[2], old[3], old[0], old[1], BlobOf({1, 1, 1, 1}, {0})}),
            {8, 18}));
}

TEST_F(ForkWeights, TheBlobsTellTheTwoBnsApart) {
  const auto blob = [](const Values& values) { return BlobOf({1, 2}, values); };
  EXPECT_TRUE(Close(ResultWith("BN", {blob({2, -1}), blob({10, 20}), blob({3, 1}), blob({4, 1})}),
                    {8, 18}));
  EXPECT_TRUE(Close(ResultWith("BN", {blob({2, -1}), blob({10, 20})}), {10, 20}));
}

TEST_F(ForkWeights, RawDataIsReadInThreeTypes) {
  const auto raw = [](proto::BlobProto::Type type, const auto& values) {
    proto::BlobProto blob = BlobOf({2}, {});
    blob.set_raw_data_type(type);
    blob.set_raw_data(values.data(), sizeof values);
    return blob;
  };
  EXPECT_EQ(ResultWith("Bias", {raw(proto::BlobProto::DOUBLE, std::array{0.5, -2.0})}),
            Values({1.5, 1}));
  EXPECT_EQ(ResultWith("Bias", {raw(proto::BlobProto::FLOAT, std::array{0.5f, -2.0f})}),
            Values({1.5, 1}));
  EXPECT_EQ(
      ResultWith("Bias", {raw(proto::BlobProto::FLOAT16, std::array<uint16_t, 2>{0x3800, 0xc000})}),
      Values({1.5, 1}));
  EXPECT_TRUE(Contains(ErrorOf([&] {
                         ResultWith("Bias", {raw(proto::BlobProto::INT, std::array{1, 2})});
                       }),
                       "raw_data has the type INT"));
  EXPECT_TRUE(Contains(
      ErrorOf([&] { ResultWith("Bias", {raw(proto::BlobProto::FLOAT, std::array{1.0f})}); }),
      "holds 1 values"));
}

TEST_F(ForkWeights, MyCaffesTrailerIsSkipped) {
  const std::string trailer =
      std::string(256, '\0') + "mycaffe.ai" + std::string(40, '\1') + "mycaffe.ai";
  EXPECT_EQ(ResultWith("Bias", {BlobOf({2}, {1, 2})}, trailer), Values({2, 5}));
  EXPECT_TRUE(Contains(ErrorOf([&] {
                         ResultWith("Bias", {BlobOf({2}, {1, 2})}, trailer.substr(0, 300));
                       }),
                       "damaged"));
}

}  // namespace
}  // namespace crema::testing
