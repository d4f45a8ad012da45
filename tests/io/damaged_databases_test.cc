#include <leveldb/db.h>
#include <lmdb.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "core/check.h"
#include "io/db/database.h"
#include "io/db/mapping_faults.h"
#include "io/files.h"
#include "tests/support/expect.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLimit = 1 << 24;

// As compute_image_mean does, it trusts the count. Returns the bytes in all the records.
size_t ReadAll(const std::string& path) {
  const auto reader = DatabaseReader::Open(path);
  size_t bytes = reader->value().size();
  for (int64_t i = 1; i < reader->Count(); ++i) {
    reader->Next();
    bytes += reader->value().size();
  }
  return bytes;
}

class DamagedDatabase : public ::testing::Test {
 protected:
  void Write(const char* backend, int records, size_t bytes) const {
    DatabaseWriter database(path_, backend);
    for (int i = 0; i < records; ++i) database.Put(NumberedKey(i, 8), std::string(bytes, 'a'));
    database.Finish();
  }

  std::string Error() const {
    return ErrorOf([&] { ReadAll(path_); });
  }

  // The largest file whose name has this in it.
  fs::path Find(const std::string& part) const {
    fs::path found;
    for (const auto& entry : fs::directory_iterator(path_)) {
      if (entry.path().filename().string().find(part) != std::string::npos &&
          (found.empty() || entry.file_size() > fs::file_size(found)))
        found = entry.path();
    }
    return found;
  }

  const ScratchFolder folder_;
  const std::string path_ = folder_.Path("db"), data_ = path_ + "/data.mdb";
  const size_t page_ = getpagesize();
};

TEST_F(DamagedDatabase, AnLmdbWithAWrongCountIsRefused) {
  Write("lmdb", 300, 50);
  std::string bytes = ReadFile(data_, kLimit);
  constexpr size_t kCountInHeader = 120;
  for (const uint64_t count : {1UL, 44UL, 299UL, 301UL, 1UL << 40, ~0UL}) {
    for (const size_t header : {0UL, page_})
      std::memcpy(&bytes[header + kCountInHeader], &count, sizeof count);
    folder_.Write("db/data.mdb", bytes);
    EXPECT_TRUE(Contains(Error(), path_ + ": data.mdb is damaged")) << count;
  }
}

TEST_F(DamagedDatabase, NoChangedByteInAnLmdbEndsTheProcess) {
  Write("lmdb", 200, 50);
  const std::string whole = ReadFile(data_, kLimit);
  int refused = 0;
  // Headers and offsets are at the start of each page, and a record's header near its end.
  for (size_t page = 0; page < whole.size(); page += page_) {
    for (size_t i = 0; i < 150 + 70; ++i) {
      const size_t at = page + (i < 150 ? i : page_ - (i - 149));
      for (const char value : {'\0', '\xf4'}) {
        std::string bytes = whole;
        bytes[at] = value;
        folder_.Write("db/data.mdb", bytes);
        const std::string error = Error();
        refused += error != "no error";
        EXPECT_TRUE(error == "no error" || error.starts_with(path_ + ": ")) << at << ' ' << error;
      }
    }
  }
  EXPECT_GT(refused, 100);
}

TEST_F(DamagedDatabase, AnLmdbThatIsCutAnywhereIsRefusedAtOnce) {
  Write("lmdb", 5, 2 * page_);
  for (size_t size = fs::file_size(data_); (size -= page_ / 2) > 0;) {
    fs::resize_file(data_, size);
    EXPECT_TRUE(ErrorOf([&] { DatabaseReader::Open(path_); }).starts_with(path_ + ": ")) << size;
  }
}

TEST_F(DamagedDatabase, AnLmdbThatIsEmptiedUnderItsReaderIsAnError) {
  Write("lmdb", 5, 2 * page_);
  const auto reader = DatabaseReader::Open(path_);
  fs::resize_file(data_, 0);
  EXPECT_EQ(ErrorOf([&] { reader->value(); }), path_ + ": data.mdb is damaged");
  EXPECT_EQ(ErrorOf([&] { reader->Next(); }), path_ + ": data.mdb is damaged");
}

TEST_F(DamagedDatabase, AnLmdbThatLacksOnlyFreePagesIsSound) {
  fs::create_directory(path_);
  MDB_env* environment = nullptr;
  ASSERT_EQ(mdb_env_create(&environment), 0);
  ASSERT_EQ(mdb_env_set_mapsize(environment, kLimit), 0);
  ASSERT_EQ(mdb_env_open(environment, path_.c_str(), 0, 0644), 0);
  std::string record(page_ * 3 / 4, 'a');
  for (const int first : {0, 40, 80}) {
    MDB_txn* transaction = nullptr;
    MDB_dbi table = 0;
    ASSERT_EQ(mdb_txn_begin(environment, nullptr, 0, &transaction), 0);
    ASSERT_EQ(mdb_dbi_open(transaction, nullptr, 0, &table), 0);
    for (int i = 0; i < 60; ++i) {  // It adds forty records, and takes the last twenty away.
      std::string name = NumberedKey(first + (i < 40 ? i : i - 20), 8);
      MDB_val key{name.size(), name.data()}, value{record.size(), record.data()};
      ASSERT_EQ(i < 40 ? mdb_put(transaction, table, &key, &value, 0)
                       : mdb_del(transaction, table, &key, nullptr),
                0);
    }
    ASSERT_EQ(mdb_txn_commit(transaction), 0);
  }
  MDB_envinfo info;
  ASSERT_EQ(mdb_env_info(environment, &info), 0);
  mdb_env_close(environment);
  ASSERT_LE(fs::file_size(data_) / page_, info.me_last_pgno);
  EXPECT_EQ(ReadAll(path_), 60 * record.size());
}

TEST_F(DamagedDatabase, ALevelDbWithAnyFileCutIsRefused) {
  for (const char* part : {".ldb", "MANIFEST"}) {
    fs::remove_all(path_);
    Write("leveldb", 300, 500);
    const fs::path file = Find(part);
    for (size_t size = fs::file_size(file); size > 0;) {
      size -= std::min(size, size / 20 + 1);
      fs::resize_file(file, size);
      EXPECT_TRUE(Error().starts_with(path_ + ": ")) << file << ' ' << size;
    }
  }
}

// Caffe leaves its last records in the journal.
TEST_F(DamagedDatabase, ALevelDbWhoseJournalIsCutIsRefused) {
  leveldb::Options options;
  options.create_if_missing = true;
  options.write_buffer_size = 200'000;
  leveldb::DB* opened = nullptr;
  ASSERT_TRUE(leveldb::DB::Open(options, path_, &opened).ok());
  std::unique_ptr<leveldb::DB> writer(opened);
  for (int i = 0; i < 7; ++i) writer->Put({}, NumberedKey(i, 8), std::string(50'000, 'a'));
  writer->CompactRange(nullptr, nullptr);
  for (int i = 7; i < 10; ++i) writer->Put({}, NumberedKey(i, 8), std::string(50'000, 'a'));
  writer.reset();
  EXPECT_EQ(ReadAll(path_), 500'000);

  const fs::path journal = Find(".log");
  constexpr size_t kBlock = 32 << 10;
  for (const size_t size : {fs::file_size(journal) - 1, 3 * kBlock + 3, 3 * kBlock, kBlock, 9UL}) {
    fs::resize_file(journal, size);
    EXPECT_EQ(Error(), Text(path_, ": Corruption: ", journal.filename().string(), " is cut short"));
  }
  fs::remove(journal);
  EXPECT_TRUE(Contains(WarningsOf([&] { ReadAll(path_); }), "a .log file, is missing"));
}

TEST(MappingFaultsDeathTest, OtherFaultsStillEndTheProcess) {
  EXPECT_FALSE(RunsWithoutFault([] { raise(SIGBUS); }));
  EXPECT_TRUE(RunsWithoutFault([] {}));
  EXPECT_DEATH(raise(SIGBUS), "");
}

}  // namespace
}  // namespace crema::testing
