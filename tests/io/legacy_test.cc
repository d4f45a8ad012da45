// Older syntax reads as what one would write today.
#include "io/proto/definitions.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace crema::testing {
namespace {

void ExpectSameNet(const std::string& old, const std::string& current) {
  EXPECT_EQ(NetDefinition::Parse(old).message.DebugString(),
            NetDefinition::Parse(current).message.DebugString());
}

TEST(LegacyNet, V1ListsBecomeParamBlocks) {
  ExpectSameNet(
      R"(layers { name: "fc" type: INNER_PRODUCT bottom: "x" top: "y" loss_weight: 2
                  param: "w" blobs_lr: [1, 2] weight_decay: [3, 0] blob_share_mode: PERMISSIVE
                  include { phase: TEST } inner_product_param { num_output: 7 } })",
      R"(layer { name: "fc" type: "InnerProduct" bottom: "x" top: "y" loss_weight: 2
                 param { name: "w" lr_mult: 1 decay_mult: 3 share_mode: PERMISSIVE }
                 param { lr_mult: 2 decay_mult: 0 }
                 include { phase: TEST } inner_product_param { num_output: 7 } })");
}

TEST(LegacyNet, V1TypesKeepTheirNames) {
  const auto letters = [](std::string name) {
    std::erase(name, '_');
    for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
    return name;
  };
  for (int type = 1; type <= proto::V1LayerParameter::DECONVOLUTION; ++type) {
    const std::string old = proto::V1LayerParameter::LayerType_Name(type);
    const std::string current =
        NetDefinition::Parse("layers { type: " + old + " }").message.layer(0).type();
    EXPECT_EQ(letters(current), old == "SOFTMAX_LOSS" ? "softmaxwithloss" : letters(old));
  }
}

TEST(LegacyNet, V0SettingsFindTheirBlocksAndPaddingJoinsItsReader) {
  ExpectSameNet(
      R"(layers { layer { name: "d" type: "images" source: "list" batchsize: 2 cropsize: 5
                          meanfile: "m" scale: 0.1 shuffle_images: true } top: "x" }
         layers { layer { name: "p" type: "padding" pad: 2 } bottom: "x" top: "padded" }
         layers { layer { name: "c" type: "conv" num_output: 3 kernelsize: 5 biasterm: false
                          weight_filler { type: "gaussian" std: 0.01 } blobs_lr: 2 }
                  bottom: "padded" top: "y" }
         layers { layer { name: "m" type: "pool" pool: AVE kernelsize: 2 } bottom: "y" top: "z" })",
      R"(layer { name: "d" type: "ImageData" top: "x"
                 image_data_param { source: "list" batch_size: 2 shuffle: true }
                 transform_param { crop_size: 5 mean_file: "m" scale: 0.1 } }
         layer { name: "c" type: "Convolution" bottom: "x" top: "y" param { lr_mult: 2 }
                 convolution_param { num_output: 3 kernel_size: 5 pad: 2 bias_term: false
                                     weight_filler { type: "gaussian" std: 0.01 } } }
         layer { name: "m" type: "Pooling" bottom: "y" top: "z"
                 pooling_param { pool: AVE kernel_size: 2 } })");
}

TEST(LegacyNet, MistakesKeepTheirLines) {
  const std::string head =
      "input: 'x' input_dim: [1, 1, 4, 4]\n"
      "layers { layer { name: 'p' type: 'padding' pad: 1 } bottom: 'x' top: 'y' }\n";
  const auto error = [&](const char* rest) { return ErrorOf([&] { MakeNet(head + rest); }); };
  EXPECT_TRUE(Contains(error("layers { name: 'm' type: POOLING bottom: 'x' top: 'z' }"),
                       "net:3: layer \"m\": kernel_size is missing"));
  EXPECT_TRUE(Contains(error("layers { layer { name: 'r' type: 'relu' } bottom: 'y' top: 'z' }"),
                       "net:3: layer \"r\": bottom \"y\" comes from a padding"));
  EXPECT_TRUE(Contains(error("layers { layer { name: 'r' type: 'rel' } }"),
                       "net:3: layer \"r\": type \"rel\" is unknown"));
  EXPECT_TRUE(
      Contains(error("layer { type: 'ReLU' }"), "net:2: layers is the older form of layer"));
  EXPECT_EQ(WarningsOf([&] {
              error("layers { layer { name: 'r' type: 'relu' pad: 1 } bottom: 'x' top: 'z' }");
            }),
            "net:3: layer \"r\": pad has no effect on this ReLU layer\n");
}

}  // namespace
}  // namespace crema::testing
