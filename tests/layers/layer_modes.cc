#include "tests/layers/layer_modes.h"

#include "tests/support/nets.h"

namespace crema::testing {
namespace {

std::vector<Family> Families() {
  const Shape image{2, 4, 4, 5}, volume{2, 2, 3, 3, 4}, cube{2, 3, 4}, matrix{5, 3};
  return {
      {"ReLU",
       "relu_param",
       {{"Plain", "", {cube}},
        {"Leaky", "negative_slope: 0.1", {cube}},
        {"NegativeSlope", "negative_slope: -0.5", {cube}}}},
      {"TanH", "tanh_param", {{"Plain", "", {cube}}}},
      {"Dropout", "dropout_param", {{"Training", "dropout_ratio: 0.3", {image}}}},
      {"Dropout", "dropout_param", {{"Testing", "", {cube}}}, "phase: TEST"},
      {"Softmax",
       "softmax_param",
       {{"Channels", "", {cube}},
        {"FirstAxis", "axis: 0", {cube}},
        {"LastAxis", "axis: -1", {cube}}}},
      {"SoftmaxWithLoss",
       "loss_param",
       {{"Plain", "", {matrix, {5}}},
        {"Spatial", "", {cube, {2, 4}}},
        {"Valid", "ignore_label: 1", {cube, {2, 4}}},
        {"Full", "ignore_label: 1 normalization: FULL", {cube, {2, 4}}},
        {"BatchSize", "normalization: BATCH_SIZE", {cube, {2, 4}}},
        {"None", "normalization: NONE", {cube, {2, 4}}}},
       "loss_weight: 2.5",
       {1, 3}},
      {"Convolution",
       "convolution_param",
       {{"Padded", "num_output: 3 kernel_size: 3 pad: 1", {image}},
        {"Strided", "num_output: 2 kernel_size: 3 stride: 2 bias_term: false", {image}},
        {"Pointwise", "num_output: 3 kernel_size: 1", {image}},
        {"Rectangular", "num_output: 2 kernel_h: 1 kernel_w: 3 pad_w: 2", {image}},
        {"Dilated", "num_output: 2 kernel_size: 2 dilation: 2", {image}},
        {"Grouped", "num_output: 6 kernel_size: 2 group: 2", {image}},
        {"Depthwise", "num_output: 4 kernel_size: 3 pad: 1 group: 4", {image}},
        {"OneAxis", "num_output: 2 kernel_size: 2", {cube}},
        {"ThreeAxes", "num_output: 2 kernel_size: 2", {volume}},
        {"ChannelAxis2", "num_output: 2 kernel_size: 2 axis: 2", {volume}},
        {"UnevenPads", "num_output: 2 kernel_size: 3 pad: 0 pad_end: [1, 2]", {image}},
        {"Nhwc", "num_output: 2 kernel_size: 2 pad_mode: SAME data_format: NHWC", {image}},
        {"TwoBottoms", "num_output: 2 kernel_size: 2", {cube, cube}, 2}}},
      {"Pooling",
       "pooling_param",
       {{"Max", "kernel_size: 2 stride: 2", {image}},
        {"MaxOverlapping", "kernel_size: 3 stride: 2 pad: 1", {image}},
        {"MaxGlobal", "global_pooling: true", {image}},
        {"MaxThreeAxes", "kernel_size: 2", {volume}},
        {"Average", "pool: AVE kernel_size: 3 stride: 2 pad: 1", {image}},
        {"AverageFloor", "pool: AVE kernel_size: 2 stride: 2 round_mode: FLOOR", {image}},
        {"MaxWithMask", "kernel_size: 3 stride: 2", {image}, 2},
        {"MaxDilated", "kernel_size: 2 dilation: 2 data_format: NHWC", {image}},
        {"Norm", "pool: PNORM p: 3 kernel_size: 2 pad: 1", {image}},
        {"AverageInside",
         "pool: AVE kernel_size: 3 pad_mode: SAME avg_include_pad: false",
         {image}},
        {"AverageGlobal", "pool: AVE global_pooling: true", {image}}}},
      {"BatchNorm",
       "batch_norm_param",
       {{"Batch", "", {image}},
        {"Global", "use_global_stats: true", {image}},
        {"Matrix", "", {matrix}},
        {"Affine", "scale_bias: true", {image}},
        {"FixedScale", "scale_bias: true fix_gamma: true", {image}},
        {"Vector", "", {Shape{6}}}}},
      {"Scale",
       "scale_param",
       {{"Channels", "", {cube}},
        {"Biased", "bias_term: true", {cube}},
        {"AllAxes", "axis: 0 num_axes: -1 bias_term: true", {cube}},
        {"LastAxis", "axis: -1", {cube}},
        {"Scalar", "num_axes: 0 bias_term: true", {cube}},
        {"SecondBottom", "axis: 0 bias_term: true", {cube, {2, 3}}},
        {"ScalarBottom", "", {cube, Shape()}}}},
      {"Eltwise",
       "eltwise_param",
       {{"Sum", "", {cube, cube}},
        {"WeightedSum", "coeff: [2, -1, 0.5]", {cube, cube, cube}},
        {"Product", "operation: PROD", {cube, cube}},
        {"ProductOfFour", "operation: PROD", {cube, cube, cube, cube}},
        {"Max", "operation: MAX", {cube, cube, cube}}}},
      {"Concat",
       "concat_param",
       {{"Channels", "", {cube, {2, 1, 4}}},
        {"Batch", "axis: 0", {cube, {1, 3, 4}}},
        {"LastAxis", "axis: -1", {cube, {2, 3, 2}, cube}},
        {"Single", "", {cube}}}},
      {"InnerProduct",
       "inner_product_param",
       {{"Plain", "num_output: 3", {cube}},
        {"Transposed", "num_output: 5 transpose: true bias_term: false", {cube}},
        {"LastAxis", "num_output: 2 axis: -1", {cube}}}},
      {"AbsVal", "", {{"Plain", "", {cube}}}},
      {"BNLL", "", {{"Plain", "", {cube}}}},
      {"Sigmoid", "", {{"Plain", "", {cube}}}},
      {"Clip", "clip_param", {{"Plain", "min: -0.5 max: 0.25", {cube}}}},
      {"ELU", "elu_param", {{"Plain", "alpha: 0.5", {cube}}}},
      {"Exp", "exp_param", {{"Plain", "base: 2 scale: 0.5 shift: 1", {cube}}}},
      {"Log", "log_param", {{"Plain", "base: 3 scale: 0.5 shift: 2", {cube}}}},
      {"Swish", "swish_param", {{"Plain", "beta: 1.5", {cube}}}},
      {"Power",
       "power_param",
       {{"Linear", "scale: 3 shift: 1", {cube}},
        {"Square", "power: 2", {cube}},
        {"Root", "power: 0.4 scale: -0.5 shift: 1", {cube}}}},
      {"PReLU",
       "prelu_param",
       {{"Channels", "", {image}}, {"Shared", "channel_shared: true", {matrix}}}},
      {"Bias",
       "bias_param",
       {{"Channels", "", {cube}},
        {"LastAxis", "axis: -1", {cube}},
        {"SecondBottom", "axis: 0", {cube, {2, 3}}}}},
      {"Axpy", "", {{"Plain", "", {{2, 4, 1, 1}, image, image}}}},
      {"Embed", "embed_param", {{"Plain", "input_dim: 3 num_output: 2", {matrix}}}, "", {0, 3}},
      {"Parameter", "parameter_param", {{"Plain", "shape { dim: [2, 3] }", {}}}},
      {"Reduction",
       "reduction_param",
       {{"Sum", "coeff: 2", {cube}},
        {"Mean", "operation: MEAN axis: 1", {cube}},
        {"Magnitudes", "operation: ASUM axis: 2", {cube}},
        {"Squares", "operation: SUMSQ axis: -2", {cube}}}},
      {"BatchReindex", "", {{"Plain", "", {cube, {5}}}}, "", {1, 2}},
      {"Filter", "", {{"Plain", "", {matrix, {5, 2, 2}, {5}}, 2}}, "", {2, 2}},
      {"Flatten", "flatten_param", {{"Plain", "end_axis: 2", {image}}}},
      {"Reshape", "reshape_param", {{"Plain", "shape { dim: [0, -1, 2] }", {image}}}},
      {"Permute", "permute_param", {{"Plain", "order: [0, 2, 3, 1]", {image}}}},
      {"ShuffleChannel", "shuffle_channel_param", {{"Plain", "group: 2", {{2, 6, 2, 2}}}}},
      {"Slice",
       "slice_param",
       {{"Even", "", {image}, 2}, {"Points", "axis: -1 slice_point: [1, 3]", {image}, 3}}},
      {"Split", "", {{"Plain", "", {cube}, 3}}},
      {"Tile", "tile_param", {{"Plain", "axis: 2 tiles: 3", {image}}}},
      {"Crop", "crop_param", {{"Plain", "offset: [1, 2]", {image, {1, 1, 2, 3}}}}, "", {1, 1}},
      {"Deconvolution",
       "convolution_param",
       {{"Strided", "num_output: 2 kernel_size: 3 stride: 2 pad: 1", {image}},
        {"Grouped", "num_output: 4 kernel_size: 2 group: 2 dilation: 2", {image}},
        {"ThreeAxes", "num_output: 2 kernel_size: 2", {volume}},
        {"Same",
         "num_output: 2 kernel_size: 3 stride: 2 pad_mode: SAME data_format: NHWC",
         {image}}}},
      {"DepthwiseConvolution",
       "convolution_param",
       {{"Plain", "num_output: 4 group: 4 kernel_size: 3", {image}}}},
      {"ConvolutionDepthwise",
       "convolution_param",
       {{"Plain", "num_output: 4 kernel_size: 3", {image}}}},
      {"SeparableConvolution",
       "convolution_param",
       {{"Plain", "num_output: 3 kernel_size: 3 depth_multiplier: 2 pad: 1", {image}},
        {"Nhwc", "num_output: 3 kernel_size: 2 data_format: NHWC", {image}}}},
      {"Im2col",
       "convolution_param",
       {{"Plain", "kernel_size: 3 stride: 2 pad: 1", {image}},
        {"Nhwc", "kernel_size: 2 data_format: NHWC", {image}}}},
      {"Upsample",
       "upsample_param",
       {{"Plain", "scale: 2", {image}},
        {"ThreeAxes", "scale: [1, 2, 3] data_format: NHWC", {volume}}}},
      {"Interp",
       "interp_param",
       {{"Zoom", "zoom_factor: 2", {image}},
        {"Cropped", "height: 2 width: 7 pad_beg: -1", {image}}}},
      {"SPP",
       "spp_param",
       {{"Max", "pyramid_height: 2", {image}},
        {"Average", "pyramid_height: 2 pool: AVE", {image}}}},
      {"LRN",
       "lrn_param",
       {{"Across", "local_size: 3 k: 2", {image}},
        {"Within", "local_size: 3 norm_region: WITHIN_CHANNEL beta: 0.6", {image}}}},
      {"MVN",
       "mvn_param",
       {{"Plain", "", {image}},
        {"Across", "across_channels: true", {image}},
        {"MeanOnly", "normalize_variance: false", {image}}}},
      {"Normalize",
       "norm_param",
       {{"Sample", "", {image}},
        {"Pixel", "across_spatial: false channel_shared: false", {image}}}},
      {"EuclideanLoss", "", {{"Plain", "", {cube, cube}}}},
      {"SigmoidCrossEntropyLoss",
       "loss_param",
       {{"Plain", "", {cube, cube}},
        {"Ignoring", "ignore_label: 2 normalization: VALID", {cube, cube}}},
       "",
       {1, 2}},
      {"HingeLoss",
       "hinge_loss_param",
       {{"L1", "", {matrix, {5}}}, {"L2", "norm: L2", {matrix, {5}}}},
       "",
       {1, 3}},
      {"MultinomialLogisticLoss", "", {{"Plain", "", {matrix, {5}}}}, "", {1, 3}, 0.1},
      {"InfogainLoss",
       "loss_param",
       {{"Plain", "ignore_label: 1", {cube, {2, 4}, {3, 3}}}},
       "",
       {1, 3}},
      {"ContrastiveLoss",
       "contrastive_loss_param",
       {{"Plain", "margin: 2", {matrix, matrix, {5}}},
        {"Legacy", "margin: 3 legacy_version: true", {matrix, matrix, {5}}}},
       "",
       {2, 2},
       -1,
       1e-4},  // Caffe adds that to the distance it divides by.
      {"LSTMUnit", "", {{"Plain", "", {{1, 4, 3}, {1, 4, 12}, {1, 4}}, 2}}, "", {2, 2}},
      {"RNN",
       "recurrent_param",
       {{"Plain", "num_output: 3", {{4, 2, 3}, {4, 2}}},
        {"Static", "num_output: 2", {{4, 2, 3}, {4, 2}, {2, 3}}}},
       "",
       {1, 2}},
      {"LSTM",
       "recurrent_param",
       {{"Plain", "num_output: 3", {{4, 2, 3}, {4, 2}}},
        {"Static", "num_output: 2", {{4, 2, 3}, {4, 2}, {2, 3}}}},
       "",
       {1, 2}},
  };
}

}  // namespace

std::vector<Subject> Subject::All() {
  std::vector<Subject> subjects;
  for (const Family& family : Families()) {
    for (const Mode& mode : family.modes) subjects.push_back({family, mode});
  }
  return subjects;
}

std::string Subject::NetText(bool in_place) const {
  std::string text = kTraining + kForceBackward, bottoms, tops;
  for (size_t i = 0; i < mode.bottoms.size(); ++i) {
    text += InputText(Text('x', i), mode.bottoms[i]);
    bottoms += Text('x', i, ' ');
  }
  for (int i = 0; i < mode.tops; ++i)
    tops += Text(in_place && i < std::ssize(mode.bottoms) ? 'x' : 'y', i, ' ');
  const std::string block =
      family.block.empty() ? "" : Text(family.block, " { ", mode.settings, " } ");
  return text + LayerText("subject", family.type, bottoms, tops, block + family.common);
}

std::vector<Blob*> Subject::Randomize(Net& net) const {
  const Node& node = net.model().graph.nodes.back();
  std::vector<Blob*> variables;
  for (int i = 0; i < std::ssize(mode.bottoms); ++i) {
    Blob& bottom = net.input(Text('x', i));
    Values values = RandomValues(bottom.count(), i, family.lowest_input, 1);
    if (i == family.labels.bottom) {
      // The first two are 0, so that two recurrent streams begin afresh in each pass.
      for (int at = 0; at < std::ssize(values); ++at)
        values[at] = at < 2 ? 0 : (at + at / 3 + 1) % family.labels.count;
    } else if (node.bottoms[i].gradient) {
      variables.push_back(&bottom);
    }
    bottom.SetData(values);
  }
  RandomizeWeights(net, 10);
  for (const Weight& weight : net.model().weights) {
    if (weight.learned) variables.push_back(weight.blob.get());
  }
  return variables;
}

}  // namespace crema::testing
