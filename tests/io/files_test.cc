#include "io/files.h"

#include <unistd.h>

#include <cerrno>

#include "io/database.h"
#include "tests/support/expect.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

TEST(ReplaceFile, LeavesTheOldFileAndNoOtherWhenWritingFails) {
  const ScratchFolder folder;
  const std::string path = folder.Write("file", "old");
  const auto run_out_of_room = [](int descriptor) {
    EXPECT_EQ(write(descriptor, "new", 3), 3);
    errno = ENOSPC;
    return false;
  };
  EXPECT_EQ(ErrorOf([&] { ReplaceFile(path, run_out_of_room); }),
            path + ": cannot write: No space left on device");
  EXPECT_EQ(ReadFile(path, 10), "old");
  EXPECT_EQ(folder.List(), std::vector<std::string>({"file"}));
}

TEST(ResolvePath, FallsBackToTheFolderOfTheFileThatNamesIt) {
  const ScratchFolder folder;
  const std::string beside = folder.Write("net.prototxt", ""), solver = folder.Path("solver");
  EXPECT_EQ(ResolvePath("net.prototxt", solver), beside);
  EXPECT_EQ(ResolvePath(".", solver), ".");
  EXPECT_EQ(ResolvePath("absent", solver), "absent");
}

TEST(Database, GrowsToHoldItsRecordsAndReadsThemRoundAndRound) {
  const ScratchFolder folder;
  const std::vector<std::string> records = {std::string(9 << 20, 'a'), "b", std::string(5000, 'c')};
  for (const char* backend : {"lmdb", "leveldb"}) {
    const auto reader = DatabaseReader::Open(folder.WriteDatabase(backend, records, backend));
    EXPECT_EQ(reader->Count(), 3);
    for (int i = 0; i < 7; ++i) {
      EXPECT_EQ(reader->key(), "key" + std::to_string(i % 3));
      EXPECT_TRUE(reader->value() == records[i % 3]);
      EXPECT_EQ(reader->Next(), i % 3 != 2);
    }
  }
}

TEST(Database, AppearsWholeOrNotAtAllAndIsNeverOverwritten) {
  const ScratchFolder folder;
  DatabaseWriter(folder.Path("abandoned")).Put("key", std::string(9 << 20, 'a'));
  folder.WriteDatabase("db/", {"a"});
  EXPECT_EQ(folder.List(), std::vector<std::string>({"db"}));
  EXPECT_TRUE(Contains(ErrorOf([&] { folder.WriteDatabase("db", {"b"}); }), "exists already"));
}

TEST(Database, RefusesWhatItCannotRead) {
  const ScratchFolder folder;
  const std::string whole =
      ReadFile(folder.WriteDatabase("whole", {std::string(50000, 'a')}) + "/data.mdb", 1 << 20);
  folder.WriteDatabase("empty", {});
  folder.Write("cut/data.mdb", whole.substr(0, whole.size() / 2));
  folder.Write("garbage/data.mdb", std::string(50000, 'x'));
  folder.Write("leveldb/CURRENT", "");
  folder.Write("file", "text");
  const auto error = [&](const char* name) {
    return ErrorOf([&] { DatabaseReader::Open(folder.Path(name)); });
  };
  EXPECT_TRUE(Contains(error("empty"), "empty: the database is empty"));
  EXPECT_TRUE(Contains(error("cut"), "cut: data.mdb is cut short"));
  EXPECT_TRUE(Contains(error("garbage"), "garbage: MDB_INVALID"));
  EXPECT_TRUE(Contains(error("leveldb"), "leveldb: Corruption"));
  EXPECT_TRUE(Contains(error("file"), "file: is not an LMDB"));
}

TEST(Database, ReportsADamagedPage) {
  const ScratchFolder folder;
  const size_t page = getpagesize();
  std::vector<std::string> records(10, std::string(page / 3, 'a'));
  records[6] = std::string(page / 3, 'b');
  std::string bytes = ReadFile(folder.WriteDatabase("db", records) + "/data.mdb", 1 << 20);
  const size_t start = bytes.find(records[6]) / page * page;
  for (const char filling : {'\0', '\xff', '\x02'}) {
    folder.Write("db/data.mdb", bytes.replace(start, page, page, filling));
    const auto reader = DatabaseReader::Open(folder.Path("db"));
    const auto read_all = [&] {
      for (size_t i = 0; i < records.size(); ++i) reader->Next();
    };
    EXPECT_EQ(ErrorOf(read_all), folder.Path("db") + ": data.mdb is damaged");
  }
}

}  // namespace
}  // namespace crema::testing
