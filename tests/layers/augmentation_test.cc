// max_shift, random_erasing and mixup_alpha, and the layers that read mixup's labels.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "proto/blob.pb.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

class Augmenting : public ::testing::Test {
 protected:
  // Image i has the label i, and no pixel that is 0.
  void StoreImages(int count, int channels, int height, int width) {
    std::vector<std::string> records;
    for (int i = 0; i < count; ++i) {
      Values& pixels = images_.emplace_back(RandomValues(channels * height * width, i, 1, 255));
      for (double& pixel : pixels) pixel = std::floor(pixel);
      records.push_back(ImageRecord(channels, height, width, pixels, i));
    }
    folder_.WriteDatabase("db", records);
  }

  std::string Feed(int batch_size, const std::string& transform, const std::string& more = "") {
    return LayerText("feed", "Data", "", "data label",
                     Text("data_param { source: ", Quoted(folder_.Path("db")), " batch_size: ",
                          batch_size, " } transform_param { ", transform, " } ", more));
  }

  // It has run once.
  std::unique_ptr<Net> Open(int batch_size, const std::string& transform) {
    auto net = MakeNet(kTraining + Feed(batch_size, transform));
    net->Forward();
    return net;
  }

  // Scores for four classes.
  static std::string Classifier() {
    return LayerText("fc", "InnerProduct", "data", "scores",
                     "inner_product_param { num_output: 4 weight_filler { type: 'gaussian' } }");
  }

  ScratchFolder folder_;
  std::vector<Values> images_;
};

TEST_F(Augmenting, ShiftsByCroppingTheImagePaddedWithItsMean) {
  constexpr int kHeight = 4, kWidth = 5, kShift = 2;
  StoreImages(1, 2, kHeight, kWidth);
  proto::BlobProto mean;
  for (const int size : {2, kHeight, kWidth}) mean.mutable_shape()->add_dim(size);
  for (int i = 0; i < 2 * kHeight * kWidth; ++i) mean.add_data(0.5f + static_cast<float>(i));
  const std::string mean_file = folder_.Write("mean", mean.SerializeAsString());
  const auto padded = [&](int channel, int y, int x) {
    const int at = (channel * kHeight + y) * kWidth + x;
    return y < 0 || y >= kHeight || x < 0 || x >= kWidth ? 0 : 2 * (images_[0][at] - mean.data(at));
  };

  for (const int crop : {0, 3}) {
    const int height = crop > 0 ? crop : kHeight, width = crop > 0 ? crop : kWidth;
    std::set<Values> wanted, seen;
    for (int top = -kShift; top + height <= kHeight + kShift; ++top) {
      for (int left = -kShift; left + width <= kWidth + kShift; ++left) {
        Values window, mirrored;
        for (int i = 0; i < 2 * height * width; ++i) {
          const int channel = i / width / height, y = top + i / width % height, x = i % width;
          window.push_back(padded(channel, y, left + x));
          mirrored.push_back(padded(channel, y, left + width - 1 - x));
        }
        wanted.insert({window, mirrored});
      }
    }
    const Values batch = Open(1200, Text("max_shift: ", kShift, " crop_size: ", crop,
                                         " mirror: true scale: 2 mean_file: ", Quoted(mean_file)))
                             ->blob("data")
                             .GetData();
    for (auto image = batch.begin(); image != batch.end(); image += 2 * height * width)
      seen.emplace(image, image + 2 * height * width);
    EXPECT_EQ(seen, wanted) << crop;
  }
}

TEST_F(Augmenting, ErasesOneRectangleFromAllChannels) {
  constexpr int kSide = 20, kPixels = kSide * kSide, kImages = 600;
  StoreImages(1, 2, kSide, kSide);
  const Values batch =
      Open(kImages, "random_erasing { prob: 0.75 min_area: 0.1 max_area: 0.3 max_aspect_ratio: 2 }")
          ->blob("data")
          .GetData();
  Values areas, aspects;
  std::set<int> ever_erased;
  for (auto first = batch.begin(); first != batch.end(); first += 2 * kPixels) {
    const Values image(first, first + 2 * kPixels);
    std::set<int> rows, columns;
    for (int i = 0; i < kPixels; ++i) {
      if (image[i] != 0) continue;
      rows.insert(i / kSide);
      columns.insert(i % kSide);
      ever_erased.insert(i);
    }
    Values wanted = images_[0];
    if (!rows.empty()) {
      for (int i = 0; i < 2 * kPixels; ++i) {
        const int y = i / kSide % kSide, x = i % kSide;
        if (y >= *rows.begin() && y <= *rows.rbegin() && x >= *columns.begin() &&
            x <= *columns.rbegin())
          wanted[i] = 0;
      }
      areas.push_back(static_cast<double>(rows.size() * columns.size()) / kPixels);
      aspects.push_back(static_cast<double>(rows.size()) / static_cast<double>(columns.size()));
    }
    ASSERT_EQ(image, wanted);
  }
  EXPECT_NEAR(static_cast<double>(areas.size()) / kImages, 0.75, 0.05);
  EXPECT_EQ(ever_erased.size(), kPixels);
  // The sides are rounded to whole pixels.
  const auto quartiles = [](Values values) {
    std::ranges::sort(values);
    const size_t last = values.size() - 1;
    return Values{values[0], values[last / 4], values[last / 2], values[3 * last / 4],
                  values[last]};
  };
  EXPECT_TRUE(Close(quartiles(areas), {0.1, 0.15, 0.2, 0.25, 0.3}, 0.025));
  for (double& aspect : aspects) aspect = std::log2(aspect);
  EXPECT_TRUE(Close(quartiles(aspects), {-1, -0.5, 0, 0.5, 1}, 0.2));
}

TEST_F(Augmenting, MixesEachImageWithAnotherOfItsBatchAfterAllElse) {
  constexpr int kBatch = 5, kValues = 2 * 5 * 5;
  StoreImages(kBatch, 2, 6, 6);
  const std::string rest = "crop_size: 5 mirror: true mean_value: 9 max_shift: 1 random_erasing {}";
  const auto unmixed = Open(kBatch, rest), mixed = Open(kBatch, rest + " mixup_alpha: 1");
  std::set<std::pair<int, int>> pairs;
  for (int run = 0; run < 40; ++run, unmixed->Forward(), mixed->Forward()) {
    ASSERT_EQ(mixed->blob("label").GetData(), Values({0, 1, 2, 3, 4}));
    const Values others = mixed->blob("label/other").GetData(),
                 shares = mixed->blob("label/share").GetData(),
                 images = unmixed->blob("data").GetData();
    Values wanted;
    for (int i = 0; i < kBatch * kValues; ++i) {
      const int own = i / kValues, other = static_cast<int>(others[own]);
      ASSERT_NE(own, other);
      pairs.emplace(own, other);
      wanted.push_back((1 - shares[own]) * images[i] +
                       shares[own] * images[other * kValues + i % kValues]);
    }
    ASSERT_TRUE(Close(mixed->blob("data").GetData(), wanted));
  }
  EXPECT_EQ(pairs.size(), kBatch * (kBatch - 1));
}

TEST_F(Augmenting, DrawsTheSmallerShareOfABetaDistribution) {
  StoreImages(1, 1, 1, 1);
  constexpr int kDraws = 10000;
  const auto draw = [&](double alpha) {
    return Open(kDraws, Text("mixup_alpha: ", alpha))->blob("label/share").GetData();
  };
  const std::pair<double, double (*)(double)> distributions[] = {
      {0.5, [](double x) { return 2 * std::asin(std::sqrt(x)) / std::numbers::pi; }},
      {1, [](double x) { return x; }},
      {2, [](double x) { return x * x * (3 - 2 * x); }}};
  for (const auto& [alpha, cumulative] : distributions) {
    Values shares = draw(alpha);
    std::ranges::sort(shares);
    for (int i = 0; i < kDraws; ++i)
      ASSERT_NEAR(2 * cumulative(shares[i]), (i + 0.5) / kDraws, 0.02) << alpha;
  }
  for (const double alpha : {1e-30, 0.2, 50.0, 1e30}) {
    double variance = 0;
    for (const double share : draw(alpha)) variance += (share - 0.5) * (share - 0.5) / kDraws;
    const double wanted = 1 / (8 * alpha + 4);
    EXPECT_NEAR(variance, wanted, 0.05 * wanted + 1e-12) << alpha;
  }
}

TEST_F(Augmenting, IsOnlyForTraining) {
  StoreImages(1, 1, 4, 4);
  const std::string all = "max_shift: 2 random_erasing { prob: 1 } mixup_alpha: 1";
  std::unique_ptr<Net> net;
  EXPECT_EQ(WarningsOf([&] { net = MakeNet(Feed(1, all)); }), "");
  net->Forward();
  EXPECT_EQ(net->blob("data").GetData(), images_[0]);
  EXPECT_EQ(net->outputs().size(), 2);
  const std::string said = WarningsOf([&] { MakeNet(Feed(1, all, "include { phase: TEST }")); });
  for (const char* field : {"max_shift", "random_erasing", "mixup_alpha"})
    EXPECT_TRUE(Contains(said, Text(field, " has no effect outside the TRAIN phase")));
}

TEST_F(Augmenting, MixupWeighsTheLossesOfBothLabels) {
  constexpr int kBatch = 8, kClasses = 4, kIgnored = 4;
  StoreImages(5, 1, 2, 2);
  for (const double smoothing : {0.0, 0.25}) {
    // The labels reach the loss through a Split and a Reshape.
    const auto net = MakeNet(
        kTraining + Feed(kBatch, "scale: 0.01 mixup_alpha: 2") + Classifier() +
            LayerText("split", "Split", "label", "a b") +
            LayerText("column", "Reshape", "a", "a", "reshape_param { shape { dim: [-1, 1] } }") +
            LayerText("loss", "SoftmaxWithLoss", "scores a", "loss",
                      Text("propagate_down: [true, false] loss_param { ignore_label: ", kIgnored,
                           " label_smoothing: ", smoothing, " }")) +
            LayerText("right", "Accuracy", "scores b", "right",
                      Text("accuracy_param { ignore_label: ", kIgnored, " }")),
        TestContext({.precision = Precision::kFloat64}), {.keep_all = true});
    const auto loss = [&] {
      net->set_run(0);
      return net->Forward();
    };
    const double got = loss();
    EXPECT_EQ(net->outputs().size(), 2);
    const Values scores = net->blob("scores").GetData(), labels = net->blob("label").GetData(),
                 others = net->blob("label/other").GetData(),
                 shares = net->blob("label/share").GetData();
    ASSERT_GT(std::ranges::count(others, kIgnored), 0);
    double sum = 0, counted = 0, right = 0;
    for (int i = 0; i < kBatch; ++i) {
      const double* x = &scores[i * kClasses];
      double exponentials = 0;
      for (int c = 0; c < kClasses; ++c) exponentials += std::exp(x[c]);
      for (const auto& [label, share] :
           {std::pair{labels[i], 1 - shares[i]}, {others[i], shares[i]}}) {
        if (label == kIgnored) continue;
        counted += share;
        for (int c = 0; c < kClasses; ++c) {
          const double target = (1 - smoothing) * (c == label) + smoothing / kClasses;
          sum -= share * target * std::log(std::exp(x[c]) / exponentials);
        }
      }
      right += static_cast<double>(std::max_element(x, x + kClasses) - x) == labels[i];
    }
    EXPECT_NEAR(got, sum / counted, 1e-12);
    EXPECT_DOUBLE_EQ(net->blob("right").GetData()[0], right / (kBatch - 1));

    net->Backward();
    Blob& weights = *net->weights("fc")[0];
    const Values gradient = weights.GetDiff(), center = weights.GetData();
    const auto moved = [&](size_t index, double step) {
      Values values = center;
      values[index] += step;
      weights.SetData(values);
      return loss();
    };
    for (size_t i = 0; i < center.size(); ++i)
      EXPECT_NEAR(gradient[i], (moved(i, 1e-6) - moved(i, -1e-6)) / 2e-6, 1e-7);
  }
}

TEST_F(Augmenting, NoOtherLayerTakesMixedLabels) {
  StoreImages(4, 1, 2, 2);
  const auto error = [&](const std::string& layers) {
    return ErrorOf([&] { MakeNet(kTraining + Feed(4, "mixup_alpha: 1") + Classifier() + layers); });
  };
  const std::string refusal = "layer \"reader\": bottom \"label\" has the labels of images that";
  EXPECT_TRUE(Contains(error(LayerText("reader", "HingeLoss", "scores label", "y")), refusal));
  EXPECT_TRUE(Contains(error(LayerText("reader", "Power", "label", "y")), refusal));
  EXPECT_TRUE(
      Contains(error(LayerText("flat", "Flatten", "label", "label", "flatten_param { axis: 0 }") +
                     LayerText("reader", "EuclideanLoss", "label label", "y")),
               refusal));
  EXPECT_TRUE(Contains(error(LayerText("reader", "FocalLoss", "scores label", "y")),
                       "layer \"reader\": its labels are of images that mixup_alpha mixes"));
  EXPECT_TRUE(
      Contains(error(LayerText("reader", "SoftmaxWithLoss", "scores label label label", "y")),
               "takes 2 bottoms, not 4"));
}

TEST_F(Augmenting, RefusesBadSettings) {
  StoreImages(1, 1, 4, 6);
  const std::pair<const char*, const char*> mistakes[] = {
      {"max_shift: 4", "max_shift must be less than the sides of the images, which are 4 by 6"},
      {"mixup_alpha: -1", "mixup_alpha must be from 0"},
      {"mixup_alpha: nan", "mixup_alpha must be from 0"},
      {"mixup_alpha: 1", "mixup_alpha mixes the images of a batch, so batch_size must be at least"},
      {"random_erasing { prob: 50 }", "prob must be from 0 to 1"},
      {"random_erasing { max_area: 2 }", "max_area must be from 0 to 1"},
      {"random_erasing { min_area: 0.5 }", "random_erasing has a min_area of 0.5, which is above"},
      {"random_erasing { max_aspect_ratio: 0.3 }", "max_aspect_ratio must be from 1"},
      {"random_erasing {} crop_size: 1", "random_erasing needs images of at least 2 by 2"}};
  for (const auto& mistake : mistakes) {
    EXPECT_TRUE(Contains(ErrorOf([&] { Open(1, mistake.first); }),
                         Text("net:2: layer \"feed\": ", mistake.second)));
  }
}

}  // namespace
}  // namespace crema::testing
