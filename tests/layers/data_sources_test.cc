// The data layers other than Data, and what they all share: shuffling and one exact pass.
#include <algorithm>
#include <numeric>

#include "io/db/database.h"
#include "io/db/record.h"
#include "io/formats/hdf5_file.h"
#include "proto/blob.pb.h"
#include "runtime/reports/evaluation.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

constexpr int kRecords = 7;

// Record i of each source is one pixel of value 10·i, with label i.
class DataSources : public ::testing::Test {
 protected:
  DataSources() {
    std::string list;
    DatabaseWriter database(folder_.Path("db"), "leveldb");
    for (int i = 0; i < kRecords; ++i) {
      Bitmap image(1, 1, 1);
      *image.row(0) = 10 * i;
      proto::Datum datum;
      datum.set_encoded(true);
      datum.set_data(EncodeImage(image, "png"));
      datum.set_label(i);
      database.Put(NumberedKey(i, 2), datum.SerializeAsString());
      folder_.Write(Text(i, ".png"), datum.data());
      list += Text(i, ".png ", i, '\n');
    }
    database.Finish();
    folder_.Write("images", list);
    WriteHdf5("a.h5", {0, 1, 2});
    WriteHdf5("b.h5", {3, 4, 5, 6});
    folder_.Write("files", "a.h5 b.h5\n");
  }

  void WriteHdf5(const std::string& name, Values labels) const {
    Hdf5File file = Hdf5File::Create(folder_.Path(name), name);
    file.Write("label", {labels.data(), {std::ssize(labels)}, DType::kFloat64});
    for (double& value : labels) value *= 10;
    file.Write("data", {labels.data(), {std::ssize(labels), 1, 1, 1}, DType::kFloat64});
  }

  std::vector<std::string> Layers(const std::string& more = "") const {
    const auto layer = [&](const char* type, const char* block, const char* source) {
      return LayerText(
          "feed", type, "", "data label",
          Text(block, " batch_size: 3 source: ", Quoted(folder_.Path(source)), ' ', more, " }"));
    };
    return {layer("Data", "data_param {", "db"),
            layer("ImageData", "image_data_param { is_color: false", "images"),
            layer("HDF5Data", "hdf5_data_param {", "files"),
            layer("ImageSegData", "image_data_param { is_color: false", "images")};
  }

  static Values Labels(Net& net, int passes) {
    Values all;
    for (int run = 0; run < passes; ++run) {
      net.Forward();
      const Values labels = net.blob("label").GetData(), data = net.blob("data").GetData();
      for (size_t i = 0; i < labels.size(); ++i) EXPECT_EQ(data[i], 10 * labels[i]);
      all.insert(all.end(), labels.begin(), labels.end());
    }
    return all;
  }

  ScratchFolder folder_;
};

TEST_F(DataSources, GoRoundInOrder) {
  for (const std::string& layer : Layers()) {
    const auto net = MakeNet(layer), second_reader = MakeNet(layer);
    EXPECT_EQ(Labels(*net, 3), Values({0, 1, 2, 3, 4, 5, 6, 0, 1})) << layer;
    second_reader->set_run(1000);
    EXPECT_EQ(Labels(*second_reader, 1), Values({4, 5, 6})) << layer;
  }
}

TEST_F(DataSources, ShuffleEachEpochByTheSeedAlone) {
  for (const std::string& layer : Layers("shuffle: true")) {
    SCOPED_TRACE(layer);
    const Values order = Labels(*MakeNet(layer), kRecords);
    const Values all = {0, 1, 2, 3, 4, 5, 6};
    for (auto epoch = order.begin(); epoch != order.end(); epoch += kRecords) {
      EXPECT_TRUE(std::is_permutation(all.begin(), all.end(), epoch));
    }
    EXPECT_FALSE(std::equal(order.begin(), order.begin() + kRecords, order.begin() + kRecords));
    const auto resumed = MakeNet(layer);
    resumed->set_run(4);
    EXPECT_EQ(Labels(*resumed, 3), Values(order.begin() + 12, order.end()));
    Context other = TestContext();
    ++other.seed;
    EXPECT_NE(Labels(*MakeNet(layer, other), kRecords), order);
  }
}

TEST_F(DataSources, OneExactPassWeighsTheShortBatch) {
  const std::string second =
      LayerText("second", "Data", "", "other",
                Text("data_param { batch_size: 3 source: ", Quoted(folder_.Path("db")), " }"));
  for (const std::string& layer : Layers()) {
    const auto net = MakeNet(
        Text(layer, second, LayerText("sum", "Eltwise", "data other", "sum"),
             LayerText("quiet", "Silence", "label", ""),
             LayerText("mean", "Reduction", "sum", "mean", "reduction_param { operation: MEAN }")));
    EXPECT_TRUE(Contains(WarningsOf([&] { WarnUnlessWholeEpochs(*net, 2, "test_iter"); }),
                         "has 7 records"));
    EXPECT_EQ(WarningsOf([&] { WarnUnlessWholeEpochs(*net, 7, "test_iter"); }), "");
    EXPECT_NEAR(EvaluateOneEpoch(*net, [](int, const auto&) { return true; }).scores.at(0).value,
                60, 1e-4)
        << layer;
  }
}

TEST_F(DataSources, NameWhatIsWrong) {
  const auto error = [&](int layer) {
    return ErrorOf([&] { Labels(*MakeNet(Layers()[layer]), 3); });
  };
  folder_.Write("4.png", "junk");
  EXPECT_TRUE(Contains(error(1), "images:5: " + folder_.Path("4.png") + ": is not a JPEG"));
  Values six(6);
  Hdf5File::Create(folder_.Path("b.h5"), "b.h5")
      .Write("data", {six.data(), {3, 2}, DType::kFloat64});
  EXPECT_TRUE(Contains(error(2), "b.h5: \"data\" has shape (3, 2), which does not match"));
  folder_.Write("b.h5", "junk");
  EXPECT_TRUE(Contains(error(2), "b.h5: is not an HDF5 file"));
}

TEST_F(DataSources, Hdf5FilesMayDifferByAxesOfSizeOne) {
  Values labels = {3, 4}, data = {30, 40};
  {
    Hdf5File file = Hdf5File::Create(folder_.Path("b.h5"), "b.h5");
    file.Write("label", {labels.data(), {2, 1}, DType::kFloat64});
    file.Write("data", {data.data(), {2}, DType::kFloat64});
  }
  const auto net = MakeNet(Layers()[2]);
  EXPECT_EQ(Labels(*net, 2), Values({0, 1, 2, 3, 4, 0}));
  EXPECT_EQ(net->blob("label").shape(), Shape({3}));
}

TEST_F(DataSources, Hdf5FilesMayBeRewrittenUnderANet) {
  const auto net = MakeNet(Layers()[2]);
  WriteHdf5("a.h5", {7, 8, 9});
  WriteHdf5("b.h5", {6, 5, 4, 3});
  // The first file had been read already.
  EXPECT_EQ(Labels(*net, 3), Values({0, 1, 2, 6, 5, 4, 3, 7, 8}));
  WriteHdf5("b.h5", {1});
  EXPECT_TRUE(Contains(ErrorOf([&] { net->Forward(); }), "b.h5: \"data\" has changed its shape"));
}

TEST_F(DataSources, ImageDataKeepsSeveralLabelsAndWarnsOfASortedList) {
  std::string list;
  for (int i = 0; i < 12; ++i) list += Text("0.png ", i / 6, " 2.5\n");
  folder_.Write("images", list);
  EXPECT_TRUE(
      Contains(WarningsOf([&] { MakeNet(kTraining + Layers()[1]); }), "is sorted by class"));
  EXPECT_EQ(WarningsOf([&] { MakeNet(kTraining + Layers("shuffle: true")[1]); }), "");
  const auto net = MakeNet(Layers()[1]);
  net->Forward();
  EXPECT_EQ(net->blob("label").shape(), Shape({3, 2}));
  EXPECT_EQ(net->blob("label").GetData(), Values({0, 2.5, 0, 2.5, 0, 2.5}));
}

TEST_F(DataSources, Hdf5OutputKeepsEveryBatch) {
  const std::string path = folder_.Path("out/all.h5");
  {
    const auto net = MakeNet(
        Layers()[0] + LayerText("save", "HDF5Output", "data label", "",
                                Text("hdf5_output_param { file_name: ", Quoted(path), " }")));
    net->Forward();
    net->Forward();
  }
  const Hdf5File file = Hdf5File::Open(path);
  Values labels(6);
  ASSERT_EQ(file.ShapeOf("label"), Shape({6, 1, 1, 1}));
  file.ReadRows("label", 0, {labels.data(), {6, 1, 1, 1}, DType::kFloat64});
  EXPECT_EQ(labels, Values({0, 1, 2, 3, 4, 5}));
}

TEST(DataFromMemory, GoesRoundTheCallersArrays) {
  const auto net =
      MakeNet(LayerText("feed", "MemoryData", "", "data label",
                        "memory_data_param { batch_size: 1 channels: 2 height: 1 width: 1 }"));
  EXPECT_TRUE(Contains(ErrorOf([&] { net->Forward(); }), "layer \"feed\": has no data"));
  const std::vector<float> samples = {1, 2, 3, 4}, labels = {5, 6};
  EXPECT_TRUE(Contains(ErrorOf([&] { net->SetArrays("feed", labels, labels); }),
                       "2 samples have 4 values, not 2"));
  net->SetArrays("feed", samples, labels);
  for (const double first : {1, 3, 1}) {
    net->Forward();
    EXPECT_EQ(net->blob("data").GetData(), Values({first, first + 1}));
    EXPECT_EQ(net->blob("label").GetData(), Values({4.5 + first / 2}));
  }
}

TEST(WindowData, PutsBackgroundsFirstAndPadsWithZeros) {
  const ScratchFolder folder;
  Bitmap image(1, 4, 4);
  std::iota(image.row(0), image.row(4), 10);
  folder.Write("a.png", EncodeImage(image, "png"));
  const std::string windows =
      folder.Write("windows", "# 0\na.png\n3\n4\n4\n2\n7 0.9 0 0 2 2\n7 0.1 1 1 3 3\n");
  const auto batch = [&](const char* more, int crop) {
    auto net = MakeNet(LayerText(
        "feed", "WindowData", "", "data label",
        Text("window_data_param { batch_size: 2 fg_fraction: 0.5 source: ", Quoted(windows), more,
             " } transform_param { mean_value: 10 scale: 2 crop_size: ", crop, " }")));
    net->Forward();
    EXPECT_EQ(net->blob("label").GetData(), Values({0, 7}));
    const Values data = net->blob("data").GetData();
    return Values(data.end() - int64_t{crop} * crop, data.end());
  };
  EXPECT_EQ(batch("", 3), Values({0, 2, 4, 8, 10, 12, 16, 18, 20}));
  const Values padded = batch(" context_pad: 1", 5);
  EXPECT_EQ(Values(padded.begin(), padded.begin() + 6), Values(6, 0));
  EXPECT_EQ(Values(padded.end() - 10, padded.end()), Values({0, 24, 26, 28, 0, 0, 0, 0, 0, 0}));
}

}  // namespace
}  // namespace crema::testing
