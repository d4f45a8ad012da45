#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace crema {

// An open file descriptor, closed on leaving the scope.
class File {
 public:
  // Throws, naming the path and the cause, if it is missing, unreadable or a folder.
  static File OpenToRead(const std::string& path);
  // Creates a file in TemporaryFolder that vanishes once it is closed. On failure the descriptor is
  // negative, and errno is set.
  static File CreateUnnamed();

  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(const File&) = delete;
  ~File();

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

// A stamp that changes when a file is written, replaced or removed.
struct FileVersion {
  static FileVersion Of(const std::string& path);
  bool operator==(const FileVersion&) const = default;

  uint64_t inode = 0;
  int64_t bytes = 0, seconds = 0, nanoseconds = 0;
};

// Returns the file's bytes. Throws if there are more than `limit`.
std::string ReadFile(const std::string& path, size_t limit);

// Calls write(descriptor) on a hidden temporary file, flushes that and renames it to `path`, so a
// kill or a full disk never damages what was there. `write` returns false, with errno set, to fail.
//
// A symbolic link is followed, and an earlier file's permissions are kept. What a rename would
// destroy, such as a pipe, a device or a hard link, gets a copy of the finished file instead.
void ReplaceFile(const std::string& path, const std::function<bool(int)>& write);

// Like ReplaceFile, for a library that needs a path. write(temporary) reports failure by throwing.
void ReplaceFileByPath(const std::string& path,
                       const std::function<void(const std::string&)>& write);
void WriteFile(const std::string& path, std::string_view bytes);

// These return false, with errno set, unless they transfer all the bytes.
bool WriteAll(int descriptor, std::string_view bytes);
bool ReadAllAt(int descriptor, size_t offset, std::span<std::byte> bytes);

// Creates the folder of `path` if it is missing, and throws if a file cannot be written there.
void PrepareToWrite(const std::string& path);

// Returns a random, hidden name in the folder of `path`. It borrows nothing from the file's name,
// so a pattern for `path` does not match it.
std::string TemporaryBeside(const std::string& path);

// Returns TMPDIR, or else /var/tmp, which unlike /tmp is seldom kept in memory.
std::string TemporaryFolder();

// Looks for `path` from the working directory, as Caffe does, and then from the folder of the file
// `named_in`. Returns `path` unchanged if it is not found.
std::string ResolvePath(const std::string& path, const std::string& named_in);

}  // namespace crema
