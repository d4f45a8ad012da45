// What users' layers and tools call: memory, arithmetic, random numbers, images and files.
#include <caffe/util/signal_handler.h>
#include <caffe/caffe.hpp>
#include <caffe/data_transformer.hpp>
#include <caffe/util/db.hpp>
#include <caffe/util/hdf5.hpp>
#include <caffe/util/im2col.hpp>
#include <caffe/util/insert_splits.hpp>
#include <numeric>

#include "tests/support/expect.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

class CaffeUtil : public ::testing::Test {
 protected:
  CaffeUtil() { caffe::Caffe::set_mode(caffe::Caffe::CPU); }

  static std::vector<float> Drawn(int count) {
    std::vector<float> values(count);
    caffe::caffe_rng_uniform(count, -1.0f, 1.0f, values.data());
    return values;
  }

  const ScratchFolder folder_;
};

TEST_F(CaffeUtil, SharedBlobsFollowEachOthersMemory) {
  caffe::Blob<float> a(1, 1, 1, 3), b(3, 1, 1, 1);
  b.ShareData(a);
  b.ShareDiff(a);
  EXPECT_EQ(a.diff()->head(), caffe::SyncedMemory::UNINITIALIZED);
  std::array<float, 3> own = {1, 2, 3};
  a.data()->set_cpu_data(own.data());
  b.mutable_cpu_diff()[2] = 5;
  EXPECT_EQ(b.cpu_data(), own.data());
  EXPECT_EQ(a.cpu_diff()[2], 5);
  EXPECT_EQ(a.diff()->head(), caffe::SyncedMemory::HEAD_AT_CPU);
  b.Reshape(4, 1, 1, 1);
  EXPECT_EQ(b.asum_data(), 0);
  EXPECT_EQ(a.asum_data(), 6);
  EXPECT_THROW(b.ShareDiff(a), std::runtime_error);
  EXPECT_EQ(caffe::SyncedMemory(7).size(), 7);
}

TEST_F(CaffeUtil, GemmIsTheSumOfProductsForAnySizesAndFactors) {
  caffe::Caffe::set_random_seed(3);
  for (int trial = 0; trial < 200; ++trial) {
    const auto below = [](int limit) { return static_cast<int>(caffe::caffe_rng_rand() % limit); };
    const int m = 1 + below(20), n = 1 + below(40), k = below(30);
    const bool turns_a = below(2), turns_b = below(2);
    const float alpha = 1 - 0.5f * below(2), beta = 0.5f * below(3);
    const std::vector<float> a = Drawn(m * k), b = Drawn(k * n);
    std::vector<float> c = Drawn(m * n);
    std::vector<double> want(m * n);
    for (int i = 0; i < m * n; ++i) {
      want[i] = beta * c[i];
      for (int j = 0; j < k; ++j)
        want[i] += alpha * a[turns_a ? j * m + i / n : i / n * k + j] *
                   b[turns_b ? i % n * k + j : j * n + i % n];
      if (beta == 0) c[i] = NAN;
    }
    caffe::caffe_cpu_gemm(turns_a ? CblasTrans : CblasNoTrans, turns_b ? CblasTrans : CblasNoTrans,
                          m, n, k, alpha, a.data(), b.data(), beta, c.data());
    EXPECT_TRUE(Close({c.begin(), c.end()}, want));
  }
}

// The values are Caffe 1.0's.
TEST_F(CaffeUtil, ASeedGivesCaffesRandomNumbers) {
  caffe::Caffe::set_random_seed(1701);
  EXPECT_EQ(caffe::caffe_rng_rand(), 384112814U);
  std::array<float, 2> real;
  caffe::caffe_rng_uniform(1, -1.0f, 3.0f, &real[0]);
  caffe::caffe_rng_gaussian(1, 1.0f, 2.0f, &real[1]);
  EXPECT_TRUE(Close({real.begin(), real.end()}, {1.074956, 0.5904475}));
  std::vector<int> coins(6), order = {0, 1, 2, 3, 4, 5};
  caffe::caffe_rng_bernoulli(6, 0.5f, coins.data());
  caffe::shuffle(order.begin(), order.end());
  EXPECT_EQ(coins, (std::vector{0, 0, 0, 1, 0, 0}));
  EXPECT_EQ(order, (std::vector{1, 5, 0, 3, 4, 2}));

  caffe::TransformationParameter settings;
  settings.set_crop_size(2);
  settings.set_mirror(true);
  settings.add_mean_value(1);
  caffe::DataTransformer<float> transformer(settings, caffe::TRAIN);
  transformer.InitRand();
  caffe::Datum datum;
  datum.set_channels(1);
  datum.set_height(4);
  datum.set_width(5);
  for (int i = 0; i < 20; ++i) datum.add_float_data(i);
  const std::vector<caffe::Datum> data(3, datum);
  caffe::Blob<float> crops(transformer.InferBlobShape(data));
  transformer.Transform(data, &crops);
  EXPECT_TRUE(Close({crops.cpu_data(), crops.cpu_data() + crops.count()},
                    {11, 10, 16, 15, 11, 12, 16, 17, 6, 5, 11, 10}));
  crops.Reshape(2, 1, 2, 2);
  EXPECT_THROW(transformer.Transform(data, &crops), std::runtime_error);
}

TEST_F(CaffeUtil, ADatabaseHasWhatWasCommitted) {
  for (const std::string backend : {"lmdb", "leveldb"}) {
    const std::string path = folder_.Path(backend);
    const std::unique_ptr<caffe::db::DB> database(caffe::db::GetDB(backend));
    for (const auto& [mode, key] :
         {std::pair(caffe::db::NEW, "b"), std::pair(caffe::db::WRITE, "a")}) {
      database->Open(path, mode);
      const std::unique_ptr<caffe::db::Transaction> transaction(database->NewTransaction());
      transaction->Put(key, "value");
      transaction->Commit();
      transaction->Put("never committed", "");
    }
    EXPECT_THROW(database->Open(path, caffe::db::NEW), std::runtime_error);
    database->Open(path, caffe::db::READ);
    const std::unique_ptr<caffe::db::Cursor> cursor(database->NewCursor());
    std::string keys;
    for (int round = 0; round < 2; ++round, cursor->SeekToFirst()) {
      for (; cursor->valid(); cursor->Next()) keys += cursor->key();
    }
    cursor->Next();
    cursor->SeekToFirst();
    EXPECT_EQ(keys + cursor->key() + cursor->value(), "ababavalue");
  }
}

TEST_F(CaffeUtil, AnImageSurvivesEncoding) {
  const std::string file = folder_.Write("a.ppm", "P6 2 1 255\nabcdef");
  caffe::Datum datum;
  ASSERT_TRUE(caffe::ReadImageToDatum(file, 7, std::string("png"), &datum));
  EXPECT_TRUE(caffe::DecodeDatumNative(&datum));
  EXPECT_EQ(datum.data(), "cfbead");
  EXPECT_FALSE(caffe::DecodeDatumNative(&datum));
  EXPECT_FALSE(caffe::ReadImageToDatum(file + "x", 7, &datum));
}

TEST_F(CaffeUtil, Hdf5ValuesComeBack) {
  const hid_t file =
      H5Fcreate(folder_.Path("a.h5").c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  caffe::Blob<float> saved(std::vector{2, 3});
  std::iota(saved.mutable_cpu_data(), saved.mutable_cpu_data() + 6, 0);
  caffe::hdf5_save_nd_dataset(file, "blob", saved);
  caffe::hdf5_save_int(file, "number", -4);
  caffe::hdf5_save_string(file, "text", "words");
  caffe::Blob<double> loaded;
  caffe::hdf5_load_nd_dataset(file, "blob", 1, 2, &loaded, true);
  EXPECT_EQ(loaded.data_at({1, 2}), 5);
  EXPECT_EQ(caffe::hdf5_load_int(file, "number"), -4);
  EXPECT_EQ(caffe::hdf5_load_string(file, "text"), "words");
  EXPECT_EQ(caffe::hdf5_get_num_links(file), 3);
  EXPECT_EQ(caffe::hdf5_get_name_by_idx(file, 1), "number");
  H5Fclose(file);
}

TEST_F(CaffeUtil, ASignalAsksForItsActionOnce) {
  caffe::SignalHandler handler(caffe::SolverAction::STOP, caffe::SolverAction::SNAPSHOT);
  std::raise(SIGHUP);
  EXPECT_EQ(handler.GetActionFunction()(), caffe::SolverAction::SNAPSHOT);
  EXPECT_EQ(handler.GetActionFunction()(), caffe::SolverAction::NONE);
}

TEST_F(CaffeUtil, ABlobWithTwoReadersGetsASplit) {
  caffe::NetParameter net, with_splits;
  net.add_layer()->add_top("x");
  for (int reader = 0; reader < 2; ++reader) net.add_layer()->add_bottom("x");
  caffe::InsertSplits(net, &with_splits);
  EXPECT_EQ(with_splits.layer(1).type(), "Split");
  EXPECT_EQ(with_splits.layer(3).bottom(0), with_splits.layer(1).top(1));
}

TEST_F(CaffeUtil, AFailedCheckOutsideANetEndsTheProgram) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(CHECK_LT(2, 1) << "why", "Check failed: 2 < 1 .2 vs. 1. why");
}

}  // namespace
}  // namespace crema::testing
