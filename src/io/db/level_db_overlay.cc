#include "io/db/level_db_overlay.h"

#include <fcntl.h>
#include <leveldb/env.h>
#include <leveldb/helpers/memenv.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <optional>
#include <vector>

#include "io/files.h"

namespace crema {
namespace {

using leveldb::Status;

// Whether a journal or a manifest ends in the middle of a record. LevelDB would assume that a
// writer had crashed, and silently drop that record. Such a file is a series of blocks, whose
// fragments never cross into the next block, so only the last block needs checking.
bool EndsInsideRecord(const std::string& path) {
  constexpr size_t kBlockBytes = 32 << 10;
  // A header has a checksum in four bytes, the length in two, and the kind of fragment in one.
  constexpr size_t kHeaderBytes = 7;
  constexpr uint8_t kPadding = 0, kFirst = 2, kMiddle = 3;
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const off_t size = lseek(file.descriptor(), 0, SEEK_END);
  if (size <= 0) return false;  // LevelDB itself reports a file that it cannot read.
  std::vector<uint8_t> block((size - 1) % kBlockBytes + 1);
  if (!ReadAllAt(file.descriptor(), size - block.size(), std::as_writable_bytes(std::span(block))))
    return false;
  bool continues = false;
  for (size_t at = 0; at < block.size() && at + kHeaderBytes <= kBlockBytes;) {
    if (at + kHeaderBytes > block.size()) return true;
    const uint8_t kind = block[at + 6];
    if (kind == kPadding) break;
    continues = kind == kFirst || kind == kMiddle;
    at += kHeaderBytes + block[at + 4] + 256 * size_t{block[at + 5]};
    if (at > block.size()) return true;
  }
  return continues;
}

class Overlay final : public leveldb::EnvWrapper {
 public:
  explicit Overlay(std::unique_ptr<Env> memory)
      : EnvWrapper(memory.get()), memory_(std::move(memory)) {}

  Status NewSequentialFile(const std::string& path, leveldb::SequentialFile** file) override {
    const std::string name = std::filesystem::path(path).filename();
    if ((name.ends_with(".log") || name.starts_with("MANIFEST-")) && EndsInsideRecord(path))
      return Status::Corruption(name + " is cut short");
    return HolderOf(path).NewSequentialFile(path, file);
  }
  Status NewRandomAccessFile(const std::string& path, leveldb::RandomAccessFile** file) override {
    return HolderOf(path).NewRandomAccessFile(path, file);
  }
  bool FileExists(const std::string& path) override { return HolderOf(path).FileExists(path); }
  Status GetFileSize(const std::string& path, uint64_t* size) override {
    return HolderOf(path).GetFileSize(path, size);
  }
  Status GetChildren(const std::string& folder, std::vector<std::string>* names) override {
    return Default()->GetChildren(folder, names);
  }

  // A shared lock, which keeps out only writers. A folder that cannot be locked is read anyway.
  Status LockFile(const std::string& path, leveldb::FileLock** lock) override {
    lock_file_.emplace(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct flock shared = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    if (fcntl(lock_file_->descriptor(), F_OFD_SETLK, &shared) != 0 && errno == EAGAIN)
      return Status::IOError("another program has the database open for writing");
    return memory_->LockFile(path, lock);
  }

  // Background work is compaction, which would copy the database into memory. Refusing to create
  // its files makes LevelDB abandon compaction, and go on serving reads.
  void Schedule(void (*work)(void*), void* argument) override {
    refuses_files_ = true;
    memory_->Schedule(work, argument);
  }
  Status NewWritableFile(const std::string& path, leveldb::WritableFile** file) override {
    return refuses_files_ ? Status::NotSupported(path) : memory_->NewWritableFile(path, file);
  }

 private:
  Env& HolderOf(const std::string& path) {
    return memory_->FileExists(path) ? *memory_ : *Default();
  }

  std::unique_ptr<Env> memory_;
  std::optional<File> lock_file_;
  std::atomic<bool> refuses_files_ = false;
};

}  // namespace

std::unique_ptr<leveldb::Env> MakeLevelDbOverlay() {
  using leveldb::Env;
  return std::make_unique<Overlay>(std::unique_ptr<Env>(leveldb::NewMemEnv(Env::Default())));
}

}  // namespace crema
