// What each layer says about settings, shapes and labels that it cannot use.
#include <cmath>

#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace crema::testing {
namespace {

struct BadLayer {
  std::string type, bottoms, settings, complaint;
};

std::vector<BadLayer> BadLayers() {
  const auto conv = [](const char* settings, const char* complaint) {
    return BadLayer{"Convolution", "x", Text("convolution_param { ", settings, " }"), complaint};
  };
  const auto pool = [](const char* settings, const char* complaint) {
    return BadLayer{"Pooling", "x", Text("pooling_param { ", settings, " }"), complaint};
  };
  return {
      {"Relu", "x", "", "type \"Relu\" is unknown; did you mean \"ReLU\"?"},
      {"SmoothL1Loss", "x x", "smooth_l1_loss_param {} loss_param { normalization: PRE_FIXED }",
       "normalization PRE_FIXED is of R-FCN's layer"},
      {"DetectionEvaluate", "x x",
       "detection_evaluate_param { num_classes: 2 overlap_threshold: 50 }",
       "overlap_threshold must be from 0 to 1"},
      {"DenseCRF", "x", "", "type \"DenseCRF\" is from PSPNet's fork"},
      {"Normalize", "x", "norm_param {} normalize_param {}",
       "normalize_param is of caffe-windows's layer"},
      {"SoftmaxWithLoss", "row row", "softmax_param { normalize_type: 'L2' }",
       "normalize_type \"L2\" is from"},
      {"FocalLoss", "row row", "focal_loss_param { type: LINEAR }", "type LINEAR is from a fork"},
      {"FocalLoss", "row row", "loss_param { class_weighting: 1 }",
       "class_weighting is only for SoftmaxWithLoss"},
      {"FocalLoss", "row row", "loss_param { label_smoothing: 0.1 }",
       "label_smoothing is only for SoftmaxWithLoss"},
      {"SigmoidCrossEntropyLoss", "row row", "loss_param { label_smoothing: 0.1 }",
       "label_smoothing is only for SoftmaxWithLoss"},
      {"SoftmaxWithLoss", "row row", "loss_param { label_smoothing: 1.5 }",
       "label_smoothing must be from 0 to 1"},
      {"SoftmaxWithLoss", "row row",
       "loss_param { label_smoothing: 0.1 weight_by_label_freqs: true }",
       "label_smoothing is not implemented for a loss with class weights"},
      {"WindowData", "", "transform_param { max_shift: 2 }",
       "max_shift is only for Data and ImageData"},
      {"HDF5Data", "", "transform_param { mixup_alpha: 1 }",
       "mixup_alpha is only for Data and ImageData"},
      {"AnnotatedData", "", "transform_param { random_erasing {} }",
       "random_erasing is only for Data and ImageData"},
      {"Data", "", "transform_param { fix_crop: true }", "fix_crop is only for VideoData"},
      {"VideoData", "", "video_data_param { source: 'a' }",
       "video_data_param does not show which fork's"},
      {"VideoData", "", "video_data_param { use_image: false }", "use_image must be true"},
      {"VideoData", "", "video_data_param { modality: RGB name_pattern: '%s%n' }",
       "name_pattern must be like"},
      {"ImageSegData", "", "transform_param { mean_file: 'a' }", "mean_file cannot be scaled"},
      {"CTCGreedyDecoder", "x row", "", "bottom is given more than once, but the forks disagree"},
      {"CtcLoss", "x row", "", "the scores need the shape (steps, samples, classes)"},
      {"DeformableConvolution", "x x",
       "deformable_convolution_param { num_output: 1 kernel_size: 3 }",
       "the offsets need the shape (2, 72, 3, 3)"},
      {"SpatialTransformer", "x row", "", "the second bottom needs 6 values for each of 2 images"},
      {"Correlation", "x x", "correlation_param { kernel_size: 1 max_displacement: 3 }",
       "max_displacement and kernel_size leave no patch"},
      {"FlowWarp", "x x", "", "the flow needs the shape (2, 2, 5, 5)"},
      {"PriorBox", "x x", "", "min_size is missing"},
      {"PriorBox", "x x", "prior_box_param { min_size: 2 variance: [1, 2] }",
       "variance must be given once or four times"},
      {"DetectionOutput", "x x x", "detection_output_param { num_classes: 2 }",
       "the priors need the shape (1, 2, 4·boxes)"},
      {"Proposal", "x x row", "proposal_param { ratio: 1 scale: 8 }",
       "with 1 anchors, the scores need the shape"},
      {"BN", "x", "bn_param { bn_mode: LEARN frozen: true }", "bn_param mixes the fields"},
      {"Upsample", "x", "upsample_param { upsample_h: 9 upsample_w: 9 }",
       "upsample_param has fields for unpooling"},
      {"Reorg", "x", "reorg_param { stride: 2 }", "stride 2 does not divide the bottom"},
      {"Transpose", "x", "transpose_param { dim: [1, 0] }", "dim must be given once for each axis"},
      {"CropCenter", "x", "crop_center_param { crop_size: [1, 0, 0, 0] }",
       "crop_size 1 leaves nothing of axis 0"},
      {"ReLU", "z", "", "bottom \"z\" is not the top of an earlier layer"},
      {"ReLU", "x x", "", "ReLU takes 1 bottom, not 2"},
      {"ReLU", "x", "loss_weight: [1, 2]", "loss_weight must be given once for each top"},
      {"ReLU", "x", "propagate_down: [true, true]", "propagate_down must be given once for each"},
      {"ReLU", "x", "param {}", "param is given 1 times, but the layer has 0 weight blobs"},
      {"ReLU", "x", "include {} exclude {}", "exclude cannot stand beside include"},
      {"Concat", "x row", "", "its bottoms may differ only in axis 1"},
      {"Concat", "x", "concat_param { axis: 4 }",
       "axis 4 is not an axis of the shape (2, 4, 5, 5)"},
      {"Eltwise", "x row", "", "its bottoms differ in shape: (2, 4, 5, 5) and (2, 4)"},
      {"Eltwise", "x x", "eltwise_param { coeff: 1 }", "coeff must be given once for each bottom"},
      {"Dropout", "x", "dropout_param { dropout_ratio: 1 }", "dropout_ratio must be at least 0"},
      {"BatchNorm", "x", "batch_norm_param { eps: -1 }", "eps must not be negative"},
      {"Scale", "x", "scale_param { num_axes: 4 }", "num_axes leaves no room for 4 axes"},
      {"Scale", "x row", "", "the second bottom has shape (2, 4), but the first has (4, 5)"},
      {"Scale", "x", "scale_param { filler { type: 'gausian' } }", "filler has the unknown type"},
      {"InnerProduct", "x", "", "num_output must be positive"},
      {"SoftmaxWithLoss", "x row", "", "scores of shape (2, 4, 5, 5) need 50 labels"},
      {"Accuracy", "row row", "", "scores of shape (2, 4) need 2 labels"},
      {"Input", "", "input_param { shape { dim: -1 } }", "the shape (-1) has a negative size"},
      {"Input", "", "input_param { shape { dim: [9999999, 9999999] } }", "the shape (9999999, "},
      {"Data", "", "data_param { source: 'db' }", "batch_size must be positive"},
      conv("num_output: 2", "kernel_size is missing"),
      conv("kernel_size: 1", "num_output must be from 1"),
      conv("num_output: 2 kernel_size: 6", "the kernel spans 6, but the padded input is only 5"),
      conv("num_output: 2 kernel_size: 7 stride: 2", "the kernel spans 7, but the padded input"),
      conv("num_output: 2 kernel_size: 1 stride: 0", "stride must be from 1"),
      conv("num_output: 2 kernel_size: [1, 1, 1]",
           "kernel_size has 3 values, but the bottom has 2"),
      conv("num_output: 2 kernel_h: 1", "kernel_h needs kernel_w beside it"),
      conv("num_output: 3 kernel_size: 1 group: 3", "group 3 does not divide the bottom's 4"),
      pool("kernel_size: 2 pad: 2", "pad 2 must be below the kernel's size"),
      pool("kernel_size: 2 global_pooling: true", "global_pooling cannot stand beside a kernel"),
      pool("kernel_size: 2 pool: PNORM p: 0", "p must be positive"),
      pool("kernel_size: 2 ceil_mode: true round_mode: FLOOR", "ceil_mode contradicts"),
      {"Clip", "x", "clip_param { min: 2 max: 1 }", "min 2 is above max 1"},
      {"Exp", "x", "exp_param { base: 0 }", "base must be positive, or -1 for e, not 0"},
      {"Log", "x", "log_param { base: 1 }", "base must be positive and not 1"},
      {"Embed", "row", "embed_param { num_output: 2 }", "input_dim must be from 1"},
      {"Axpy", "x x x", "", "the first bottom needs one value for each image and channel"},
      {"LRN", "x", "lrn_param { local_size: 4 }", "local_size must be odd, not 4"},
      {"ArgMax", "row", "argmax_param { top_k: 5 }", "top_k must be from 1 to 4, not 5"},
      {"Filter", "x row", "", "the selector needs one value for each sample"},
      {"Flatten", "x", "flatten_param { axis: 3 end_axis: 1 }", "end_axis 1 comes before axis 3"},
      {"Permute", "x", "permute_param { order: [1, 1] }", "order has axis 1 twice"},
      {"Reshape", "x", "reshape_param { shape { dim: [-1, 7] } }",
       "shape gives (28, 7), which does not"},
      {"Reshape", "x", "reshape_param { shape { dim: [-1, -1] } }", "dim may be -1 only once"},
      {"ShuffleChannel", "x", "shuffle_channel_param { group: 3 }", "group 3 does not divide"},
      {"Slice", "x", "slice_param { slice_point: 1 }",
       "slice_point has 1 values, but 1 tops need 0"},
      {"Tile", "x", "", "tiles must be from 1"},
      {"Crop", "x x", "crop_param { offset: 1 }", "offset 1 leaves no room for 5 in axis 2"},
      {"Interp", "x", "", "interp_param needs height and width"},
      {"SPP", "x", "spp_param { pyramid_height: 4 }", "pyramid_height asks for"},
      {"LSTM", "x x", "recurrent_param { num_output: 2 }", "cont needs the shape (2, 4)"},
      {"ContrastiveLoss", "row row row", "", "2 pairs need as many labels"},
      {"InfogainLoss", "x row", "", "source is missing"},
      {"BatchNorm", "x", "batch_norm_param { moving_average_fraction: 2 }",
       "moving_average_fraction must"},
  };
}

TEST(LayerMistakes, NameTheFileLineLayerAndCause) {
  const Context context = TestContext();
  for (const BadLayer& bad : BadLayers()) {
    const std::string text = InputText("x", {2, 4, 5, 5}) + InputText("row", {2, 4}) +
                             LayerText("bad", bad.type, bad.bottoms, "y", bad.settings);
    EXPECT_TRUE(Contains(ErrorOf([&] { MakeNet(text, context); }),
                         "net:3: layer \"bad\": " + bad.complaint));
  }
}

TEST(LayerMistakes, PointAtTheLineOfTheField) {
  const std::string text = InputText("x", {1, 1, 4, 4}) + R"(layer {
    name: "pool" type: "Pooling" bottom: "x" top: "y"
    pooling_param {
      kernel_size: 2
      stride: 0
    }
  })";
  EXPECT_TRUE(Contains(ErrorOf([&] { MakeNet(text); }), "net:6: layer \"pool\": stride must"));
}

TEST(LayerMistakes, ATopIsWrittenOnceUnlessInPlace) {
  const std::string text =
      InputText("x", {1}) + LayerText("a", "ReLU", "x", "y") + LayerText("b", "ReLU", "x", "y");
  EXPECT_TRUE(
      Contains(ErrorOf([&] { MakeNet(text); }), "net:3: layer \"b\": top \"y\" is written"));
}

TEST(LayerMistakes, SettingsOfAnotherTypeGiveAWarning) {
  const auto warnings = [](const char* settings) {
    return WarningsOf(
        [&] { MakeNet(InputText("x", {1}) + LayerText("t", "TanH", "x", "y", settings)); });
  };
  EXPECT_EQ(warnings("transform_param { scale: 2 }"),
            "net:2: layer \"t\": transform_param has no effect on this TanH layer\n");
  EXPECT_EQ(warnings("tanh_param { engine: CAFFE }"), "");
}

TEST(LayerMistakes, SizesThatDifferByRoundingAreExplained) {
  const std::string text =
      InputText("x", {1, 1, 30, 30}) +
      LayerText("pool", "Pooling", "x", "a", "pooling_param { kernel_size: 3 stride: 2 }") +
      LayerText("conv", "Convolution", "x", "b",
                "convolution_param { num_output: 1 kernel_size: 3 stride: 2 }");
  for (const char* type : {"Concat", "Eltwise"}) {
    EXPECT_TRUE(
        Contains(ErrorOf([&] { MakeNet(text + LayerText("join", type, "a b", "y")); }),
                 "(1, 1, 15, 15) and (1, 1, 14, 14); note that Pooling rounds its size up"));
  }
}

TEST(LayerMistakes, BatchStatisticsInTheTestPhaseGiveAWarning) {
  const std::string text =
      InputText("x", {2}) +
      LayerText("norm", "BatchNorm", "x", "y", "batch_norm_param { use_global_stats: false }");
  EXPECT_TRUE(
      Contains(WarningsOf([&] { MakeNet(text); }), "results depend on the rest of the batch"));
  EXPECT_EQ(WarningsOf([&] { MakeNet(kTraining + text); }), "");
}

TEST(LayerMistakes, ALabelOutOfRangeStopsThatPassOnly) {
  for (const char* type : {"SoftmaxWithLoss", "Accuracy", "HingeLoss", "MultinomialLogisticLoss"}) {
    const auto net = MakeNet(InputText("x", {2, 3}) + InputText("label", {2}) +
                             LayerText("judge", type, "x label", "y"));
    for (const double label : {3.0, -1.0, 1e9, std::nan("")}) {
      net->input("label").SetData(Values{0, label});
      EXPECT_EQ(ErrorOf([&] { net->Forward(); }),
                Text("net:3: layer \"judge\": sample 1 of the batch has label ", label,
                     ", but with 3 classes a label must be from 0 to 2"));
    }
    net->input("label").SetData(Values{0, 2});
    EXPECT_EQ(ErrorOf([&] { net->Forward(); }), "no error");
  }
}

TEST(LayerMistakes, ALabelWithAFractionIsCutWithOneWarning) {
  for (const char* type : {"SoftmaxWithLoss", "HingeLoss", "MultinomialLogisticLoss", "Accuracy"}) {
    const auto net = MakeNet(InputText("x", {2, 3}) + InputText("label", {2}) +
                             LayerText("judge", type, "x label", "y"));
    net->input("x").SetData(Values{0.5, 0.3, 0.2, 0.1, 0.7, 0.2});
    const auto run = [&](double label) {
      net->input("label").SetData(Values{0, label});
      return WarningsOf([&] { net->Forward(); });
    };
    EXPECT_EQ(run(1), "");
    const Values whole = net->blob("y").GetData();
    EXPECT_TRUE(Contains(run(1.7),
                         "net:3: layer \"judge\": the label or index 1.7 is not a whole number, "
                         "and is cut to 1"));
    EXPECT_EQ(net->blob("y").GetData(), whole);
    EXPECT_EQ(run(0.5), "");
  }
}

TEST(LayerMistakes, AnIndexOutOfRangeIsNamed) {
  for (const std::string& layer :
       {LayerText("pick", "Embed", "index", "y", "embed_param { input_dim: 3 num_output: 2 }"),
        LayerText("pick", "BatchReindex", "x index", "y")}) {
    const auto net =
        MakeNet(Text(kForceBackward, InputText("x", {3, 2}), InputText("index", {2}), layer));
    for (const double index : {3.0, -1.0, 1e9, std::nan("")}) {
      net->input("index").SetData(Values{0, index});
      const std::string error = ErrorOf([&] { net->Forward(); });
      EXPECT_TRUE(Contains(error, "net:4: layer \"pick\": "));
      EXPECT_TRUE(Contains(error, Text(' ', index)));
    }
  }
}

TEST(Accuracy, CountsTiesAndNanAsWrong) {
  const auto net = MakeNet(InputText("x", {4, 2}) + InputText("label", {4}) +
                           LayerText("accuracy", "Accuracy", "x label", "all each"));
  net->input("x").SetData(Values{1, 0, 1, 1, std::nan(""), 0, 0, 1});
  net->input("label").SetData(Values{0, 0, 0, 1});
  net->Forward();
  EXPECT_EQ(net->blob("all").GetData(), Values({0.5}));
  EXPECT_TRUE(Close(net->blob("each").GetData(), {1.0 / 3, 1}));
}

}  // namespace
}  // namespace crema::testing
