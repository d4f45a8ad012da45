#include "io/formats/hdf5_rows.h"

#include <sys/file.h>

#include <cstdlib>
#include <filesystem>
#include <numeric>

#include "core/check.h"
#include "core/shuffle.h"
#include "io/formats/hdf5_file.h"
#include "tests/support/expect.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

constexpr int64_t kRows = 60, kLength = 3;
constexpr size_t kRowBytes = kLength * sizeof(double);

// The values count up from 0. The datasets are named for the rows in a chunk, if they have chunks.
class Hdf5RowsTest : public ::testing::Test {
 protected:
  Hdf5RowsTest() {
    std::vector<double> values(kRows * kLength);
    std::iota(values.begin(), values.end(), 0);
    Hdf5File file = Hdf5File::Create(path_, path_);
    file.Write("none", {values.data(), {kRows, kLength}, DType::kFloat64});
    for (const int64_t chunk : {1, 4, 30}) {
      for (int64_t row = 0; row < kRows; row += chunk)
        file.Append(Text(chunk), {&values[row * kLength], {chunk, kLength}, DType::kFloat64});
    }
  }

  Hdf5Rows Open(const char* name, bool random_order, size_t budget) const {
    return {path_, name, {DType::kFloat64, random_order, budget}};
  }

  static void ExpectRows(Hdf5Rows& reader, std::span<const int64_t> rows) {
    std::vector<double> got(rows.size() * kLength), want;
    const std::span<std::byte> bytes = std::as_writable_bytes(std::span(got));
    EXPECT_EQ(reader.Read(rows, bytes.data()), bytes.data() + bytes.size());
    for (const int64_t row : rows) {
      for (int64_t i = 0; i < kLength; ++i) want.push_back(static_cast<double>(row * kLength + i));
    }
    EXPECT_EQ(got, want);
  }

  const ScratchFolder folder_;
  const std::string path_ = folder_.Path("rows.h5");
  const std::vector<int64_t> shuffled_ = Shuffled(kRows, Random(1));
};

TEST_F(Hdf5RowsTest, ServesAnyRowsWithinItsBudgetAndHoldsNoLock) {
  std::vector<int64_t> ordered(kRows);
  std::iota(ordered.begin(), ordered.end(), 0);
  for (const char* name : {"none", "1", "4", "30"}) {
    for (const size_t rows_in_budget : {1, 7, 60}) {
      for (const bool random_order : {false, true}) {
        SCOPED_TRACE(Text(name, ' ', rows_in_budget, ' ', random_order));
        Hdf5Rows reader = Open(name, random_order, rows_in_budget * kRowBytes);
        for (const auto& rows : {shuffled_, ordered}) {
          ExpectRows(reader, rows);
          EXPECT_LE(reader.held_bytes(), rows_in_budget * kRowBytes);
        }
        EXPECT_EQ(flock(File::OpenToRead(path_).descriptor(), LOCK_EX | LOCK_NB), 0);
      }
    }
  }
}

TEST_F(Hdf5RowsTest, GivesTheOldValuesOrAnErrorOnceTheFileIsEmptied) {
  Hdf5Rows whole = Open("none", false, kRows * kRowBytes), unpacked = Open("4", true, kRowBytes),
           streamed = Open("none", false, kRowBytes);
  for (Hdf5Rows* reader : {&whole, &unpacked, &streamed}) ExpectRows(*reader, std::array{0L});
  std::filesystem::resize_file(path_, 0);
  ExpectRows(whole, shuffled_);
  ExpectRows(unpacked, shuffled_);
  EXPECT_EQ(ErrorOf([&] { ExpectRows(streamed, shuffled_); }),
            path_ + ": has changed while it was being read");
}

TEST_F(Hdf5RowsTest, ReadsFromTheFileIfItHasNowhereToUnpack) {
  const std::string usual = TemporaryFolder();
  setenv("TMPDIR", folder_.Path("absent").c_str(), /*replace=*/1);
  Hdf5Rows reader = Open("4", true, kRowBytes);
  EXPECT_TRUE(Contains(WarningsOf([&] { ExpectRows(reader, shuffled_); }),
                       "cannot be unpacked into " + folder_.Path("absent")));
  setenv("TMPDIR", usual.c_str(), /*replace=*/1);
}

}  // namespace
}  // namespace crema::testing
