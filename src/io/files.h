#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace crema {

// An open file descriptor, closed on leaving the scope.
class File {
 public:
  // Throws, naming the path and the cause, if it is missing, unreadable or a folder.
  static File OpenToRead(const std::string& path);

  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

// The file's bytes. Throws if there are more than `limit`.
std::string ReadFile(const std::string& path, size_t limit);

// Calls write(descriptor) on a hidden temporary file, flushes that and renames it to `path`, so a
// kill or a full disk never damages what was there. `write` returns false, with errno set, to fail.
void ReplaceFile(const std::string& path, const std::function<bool(int)>& write);

// The same, for a library that wants a path: write(temporary) throws to fail.
void ReplaceFileByPath(const std::string& path,
                       const std::function<void(const std::string&)>& write);
void WriteFile(const std::string& path, std::string_view bytes);

// Returns false, with errno set, if it cannot write them all.
bool WriteAll(int descriptor, std::string_view bytes);

// Creates the folder of `path` if it is missing, and throws if a file cannot be written there.
void PrepareToWrite(const std::string& path);

// A name beside `path` that no other process uses, and that no pattern for `path` matches.
std::string TemporaryBeside(const std::string& path);

// `path` as Caffe resolves it, from the working directory; failing that, from `named_in`'s folder.
std::string ResolvePath(const std::string& path, const std::string& named_in);

}  // namespace crema
