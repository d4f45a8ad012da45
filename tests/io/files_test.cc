#include "io/files.h"

#include <fcntl.h>
#include <leveldb/db.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>

#include "io/db/database.h"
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

namespace fs = std::filesystem;

TEST(ReplaceFile, WritesThroughLinksAndKeepsPermissions) {
  const ScratchFolder folder;
  const std::string target = folder.Write("deep/target", "old"), link = folder.Path("link");
  const fs::perms chosen = fs::perms::owner_all | fs::perms::group_write;
  fs::permissions(target, chosen);
  fs::create_symlink("target", folder.Path("deep/near"));
  fs::create_symlink("deep/near", link);
  WriteFile(link, "new");
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(ReadFile(target, 10), "new");
  EXPECT_EQ(fs::status(target).permissions(), chosen);

  fs::create_hard_link(target, folder.Path("hard"));
  WriteFile(folder.Path("hard"), "z");
  EXPECT_NE(ErrorOf([&] { ReplaceFile(link, [](int) { return false; }); }), "no error");
  EXPECT_EQ(ReadFile(target, 10), "z");

  fs::remove(target);
  WriteFile(link, "again");
  EXPECT_EQ(ReadFile(target, 10), "again");
  EXPECT_EQ(fs::status(target).permissions(), fs::status(folder.Write("usual", "")).permissions());

  fs::create_symlink("loop", folder.Path("loop"));
  EXPECT_TRUE(Contains(ErrorOf([&] { WriteFile(folder.Path("loop"), ""); }), "Too many levels"));
}

TEST(ReplaceFile, WritesIntoPipesAndOpenFiles) {
  const ScratchFolder folder;
  const std::string pipe = folder.Path("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const File from_pipe(open(pipe.c_str(), O_RDONLY | O_NONBLOCK));
  const File redirected = File::OpenToRead(folder.Write("out", "older"));
  for (const std::string& path : {pipe, "/dev/fd/" + std::to_string(redirected.descriptor())}) {
    PrepareToWrite(path);
    WriteFile(path, "new");
  }
  for (const File* file : {&from_pipe, &redirected}) {
    std::string bytes(9, ' ');
    bytes.resize(read(file->descriptor(), bytes.data(), bytes.size()));
    EXPECT_EQ(bytes, "new");
  }
  EXPECT_TRUE(fs::is_fifo(pipe));
  EXPECT_EQ(folder.List(), std::vector<std::string>({"out", "pipe"}));
}

// Names made of those would differ only at their ends.
TEST(TemporaryBeside, DependsNeitherOnTheProcessIdNorOnACounter) {
  const std::string first = TemporaryBeside("folder/file"), second = TemporaryBeside("folder/file");
  EXPECT_TRUE(first.starts_with("folder/.crema-"));
  EXPECT_NE(first.substr(0, first.size() - 7), second.substr(0, first.size() - 7));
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

std::map<std::string, std::string> FilesIn(const std::string& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    files[entry.path()] = ReadFile(entry.path(), 1 << 20);
  return files;
}

TEST(Database, ReadersShareALevelDbAndLeaveItAsItIs) {
  const ScratchFolder folder;
  const std::string path = folder.Path("db");
  // Each opening turns the last one's journal into a table. The readers' makes the fourth, and four
  // that overlap are due for compaction.
  std::unique_ptr<leveldb::DB> writer;
  for (const std::string round : {"0", "1", "2", "3"}) {
    writer.reset();
    leveldb::Options options;
    options.create_if_missing = true;
    leveldb::DB* opened = nullptr;
    ASSERT_TRUE(leveldb::DB::Open(options, path, &opened).ok());
    writer.reset(opened);
    for (const std::string& key : {"a" + round, "z" + round}) writer->Put({}, key, round);
  }
  EXPECT_TRUE(Contains(ErrorOf([&] { DatabaseReader::Open(path); }), "open for writing"));
  writer.reset();

  const auto before = FilesIn(path);
  for (const auto& reader : {DatabaseReader::Open(path), DatabaseReader::Open(path)}) {
    std::string values;
    for (bool goes_on = true; goes_on; goes_on = reader->Next()) values += reader->value();
    EXPECT_EQ(values, "01230123");
    EXPECT_EQ(reader->Count(), 8);
  }
  EXPECT_EQ(FilesIn(path), before);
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
