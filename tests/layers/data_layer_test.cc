#include <algorithm>
#include <numeric>
#include <set>

#include "proto/blob.pb.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

Values Ramp(int count, double first = 0) {
  Values values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

class DataLayer : public ::testing::Test {
 protected:
  void Store(const std::vector<std::string>& records) { folder_.WriteDatabase("db", records); }

  // Record i is one pixel of value 10·i, with label i.
  void StoreNumbered(int count) {
    std::vector<std::string> records(count);
    for (int i = 0; i < count; ++i) records[i] = ImageRecord(1, 1, 1, {10.0 * i}, i);
    Store(records);
  }

  std::string MeanFile(const Shape& shape, const Values& values) {
    proto::BlobProto mean;
    mean.mutable_shape()->mutable_dim()->Add(shape.begin(), shape.end());
    mean.mutable_data()->Add(values.begin(), values.end());
    return Text("mean_file: ", Quoted(folder_.Write("mean", mean.SerializeAsString())), ' ');
  }

  Net& Open(int batch_size, const std::string& transform = "", const std::string& state = "",
            const std::string& more = "") {
    const std::string settings =
        Text("data_param { source: ", Quoted(folder_.Path("db")), " batch_size: ", batch_size, ' ',
             more, " } transform_param { ", transform, " }");
    net_ = MakeNet(state + LayerText("feed", "Data", "", "data label", settings));
    return *net_;
  }

  Values Next(const std::string& blob = "data") {
    net_->Forward();
    return net_->blob(blob).GetData();
  }

  std::set<Values> DistinctBatches(int passes) {
    std::set<Values> batches;
    for (int run = 0; run < passes; ++run) batches.insert(Next());
    return batches;
  }

  ScratchFolder folder_;
  std::unique_ptr<Net> net_;
};

TEST_F(DataLayer, ReadsInOrderAndWrapsAround) {
  StoreNumbered(5);
  Net& net = Open(3);
  for (int batch = 0; batch < 20; ++batch) {
    const auto at = [&](int i) { return static_cast<double>((3 * batch + i) % 5); };
    ASSERT_EQ(Next("label"), Values({at(0), at(1), at(2)}));
    ASSERT_EQ(net.blob("data").GetData(), Values({10 * at(0), 10 * at(1), 10 * at(2)}));
  }
}

TEST_F(DataLayer, RepeatsRecordsInABatchLargerThanTheDatabase) {
  StoreNumbered(2);
  Open(5);
  EXPECT_EQ(Next("label"), Values({0, 1, 0, 1, 0}));
}

TEST_F(DataLayer, ThePassDecidesTheBatch) {
  StoreNumbered(5);
  Net& net = Open(2);
  for (const int run : {7, 1, 1, 0}) {
    net.set_run(run);
    EXPECT_EQ(Next("label")[0], 2 * run % 5);
  }
}

TEST_F(DataLayer, SubtractsEachChannelsMeanAndThenScales) {
  Store({ImageRecord(2, 1, 2, {0, 255, 10, 20}, 0)});
  EXPECT_EQ(Open(1, "mean_value: [1, 12] scale: 0.5").blob("data").shape(), Shape({1, 2, 1, 2}));
  EXPECT_EQ(Next(), Values({-0.5, 127, -1, 4}));
  Open(1, "mean_value: 10");
  EXPECT_EQ(Next(), Values({-10, 245, 0, 10}));
}

TEST_F(DataLayer, TakesTheOlderSettingsInDataParam) {
  Store({ImageRecord(1, 3, 3, Ramp(9), 0)});
  Open(1, "", "", "scale: 2 crop_size: 1");
  EXPECT_EQ(Next(), Values({8}));
}

TEST_F(DataLayer, ReadsFloats) {
  proto::Datum datum;
  datum.set_channels(2);
  datum.set_height(1);
  datum.set_width(1);
  datum.add_float_data(-0.25f);
  datum.add_float_data(1000);
  Store({datum.SerializeAsString()});
  Open(2, "scale: 2");
  EXPECT_EQ(Next(), Values({-0.5, 2000, -0.5, 2000}));
}

TEST_F(DataLayer, CropsTheMiddleInTesting) {
  Store({ImageRecord(1, 4, 5, Ramp(20), 0)});
  Open(1, "crop_size: 2");
  EXPECT_EQ(DistinctBatches(5), std::set<Values>({{6, 7, 11, 12}}));
}

TEST_F(DataLayer, CropsARectangle) {
  Store({ImageRecord(1, 4, 5, Ramp(20), 0)});
  Open(1, "crop_height: 2 crop_width: 3");
  EXPECT_EQ(Next(), Values({6, 7, 8, 11, 12, 13}));
}

TEST_F(DataLayer, CropsEverywhereInTraining) {
  Store({ImageRecord(1, 3, 4, Ramp(12), 0)});
  Open(1, "crop_size: 2", kTraining);
  std::set<Values> crops;
  for (const double corner : {0, 1, 2, 4, 5, 6}) {
    crops.insert({corner, corner + 1, corner + 4, corner + 5});
  }
  EXPECT_EQ(DistinctBatches(80), crops);
}

TEST_F(DataLayer, CropsImagesOfDifferentSizesToOne) {
  Store({ImageRecord(1, 3, 3, Ramp(9), 0), ImageRecord(1, 1, 3, Ramp(3), 0)});
  Open(2, "crop_size: 1");
  EXPECT_EQ(Next(), Values({4, 1}));
}

TEST_F(DataLayer, MirrorsHalfOfTheImagesLeftToRight) {
  Store({ImageRecord(1, 2, 3, Ramp(6), 0)});
  Open(1000, "mirror: true");
  const Values batch = Next();
  std::multiset<Values> images;
  for (auto image = batch.begin(); image != batch.end(); image += 6)
    images.emplace(image, image + 6);
  const size_t mirrored = images.count({2, 1, 0, 5, 4, 3});
  EXPECT_NEAR(mirrored, 500, 80);
  EXPECT_EQ(images.count(Ramp(6)), 1000 - mirrored);
}

TEST_F(DataLayer, TheMeanImageFollowsTheCropAndTheMirror) {
  Store({ImageRecord(2, 3, 4, Ramp(24, 5), 0)});
  Open(1, MeanFile({1, 2, 3, 4}, Ramp(24)) + "crop_size: 2 mirror: true", kTraining);
  EXPECT_EQ(DistinctBatches(30), std::set<Values>({Values(8, 5)}));
}

TEST_F(DataLayer, RefusesSettingsThatDoNotFitTheImages) {
  Store({ImageRecord(3, 2, 2, Ramp(12), 0)});
  const auto error = [&](const std::string& settings) {
    return ErrorOf([&] { Open(1, settings); });
  };
  EXPECT_TRUE(Contains(error("crop_size: 3"), "crop_size 3 is larger than the image"));
  EXPECT_TRUE(Contains(error("mean_value: [1, 2]"), "given 2 times, but the images have 3"));
  EXPECT_TRUE(Contains(error(MeanFile({3, 1, 1}, Ramp(3))),
                       "mean has shape (3, 1, 1), but the image has (3, 2, 2)"));
  EXPECT_TRUE(Contains(error("mean_file: 'absent'"), "absent: cannot open"));
}

TEST_F(DataLayer, RefusesAMissingDatabase) {
  EXPECT_EQ(ErrorOf([&] { Open(1); }),
            "net:1: layer \"feed\": source " + folder_.Path("db") + ": no such database");
}

TEST_F(DataLayer, WarnsThatRandSkipDoesNothing) {
  StoreNumbered(5);
  EXPECT_TRUE(Contains(WarningsOf([&] { Open(1, "", "", "rand_skip: 3"); }), "rand_skip has no"));
  EXPECT_EQ(Next("label"), Values({0}));
}

TEST_F(DataLayer, NamesABadRecordWhenItsBatchIsDue) {
  const std::string good = ImageRecord(1, 2, 3, Ramp(6), 0);
  proto::Datum encoded;
  encoded.set_encoded(true);
  const std::pair<std::string, std::string> bad_records[] = {
      {"\xff\xff\xff", "is not a Datum"},
      {ImageRecord(1, 2, 3, Ramp(5), 0), "has shape (1, 2, 3), but 5 values"},
      {ImageRecord(1, 3, 2, Ramp(6), 0), "has shape (1, 3, 2), but the first image has (1, 2, 3)"},
      {encoded.SerializeAsString(), "is not a JPEG, PNG, BMP, TIFF, WebP, PPM, PGM or PBM image"}};
  for (const auto& [record, complaint] : bad_records) {
    const ScratchFolder folder;
    const std::string path = folder.WriteDatabase("db", {good, good, record, good});
    net_ = MakeNet(LayerText("feed", "Data", "", "data",
                             Text("data_param { source: ", Quoted(path), " batch_size: 2 }")));
    EXPECT_EQ(Next().size(), 12u);
    EXPECT_EQ(ErrorOf([&] { Next(); }),
              Text("net:1: layer \"feed\": ", path, ": record \"key2\": ", complaint));
  }
}

}  // namespace
}  // namespace crema::testing
