#include "io/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <random>
#include <tuple>

#include "core/check.h"

namespace crema {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;  // As many as Linux follows.
constexpr mode_t kUsualMode = 0666, kPrivateMode = 0600;

int CreateNew(const std::string& path, mode_t mode) {
  return open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

[[noreturn]] void FailToWrite(const std::string& path) {
  Fail(path, ": cannot write: ", std::strerror(errno));
}

// Returns the name that a finished file must be renamed to, for it to appear at `path`. Returns
// nullopt if the file must be written in place instead.
std::optional<fs::path> NameToReplace(const std::string& path) {
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && S_ISDIR(status.st_mode)) return path;  // The rename will report the error.
  if (exists && (!S_ISREG(status.st_mode) || status.st_nlink > 1)) return {};
  std::error_code ignored;
  fs::path name = fs::absolute(path, ignored);
  for (int links = 0; fs::is_symlink(name, ignored); ++links) {
    // A link in /proc, where /dev/stdout leads, stands for a file that is already open.
    const fs::path folder = fs::canonical(name.parent_path(), ignored);
    if (links == kMaxLinks || folder.string().starts_with("/proc/")) return {};
    name = folder / fs::read_symlink(name, ignored);
  }
  if (exists && access(name.parent_path().c_str(), W_OK) != 0) return {};
  return name;
}

// Only root can change a file's owner, and other users can choose only a group of their own. The
// two are therefore set separately, and failures are ignored.
void CopyPermissions(const struct stat& from, int descriptor) {
  std::ignore = fchown(descriptor, -1, from.st_gid);
  std::ignore = fchown(descriptor, from.st_uid, -1);
  fchmod(descriptor, from.st_mode & ALLPERMS);
}

void CopyInto(const std::string& path, const File& from) {
  const File to(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
  if (to.descriptor() < 0) FailToWrite(path);
  std::array<char, 1 << 16> block;
  while (const ssize_t size = read(from.descriptor(), block.data(), block.size())) {
    if (size < 0 || !WriteAll(to.descriptor(), {block.data(), static_cast<size_t>(size)}))
      FailToWrite(path);
  }
  // Pipes and most devices have nothing to flush.
  if (fsync(to.descriptor()) != 0 && errno != EINVAL && errno != EROFS) FailToWrite(path);
}

}  // namespace

File File::OpenToRead(const std::string& path) {
  std::error_code ignored;
  Require(!fs::is_directory(path, ignored), path, ": is a folder, not a file");
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) Fail(path, ": cannot open: ", std::strerror(errno));
  return File(descriptor);
}

File File::CreateUnnamed() {
  const std::string path = TemporaryBeside(TemporaryFolder() + '/');
  File file(CreateNew(path, kPrivateMode));
  if (file.descriptor() >= 0) unlink(path.c_str());
  return file;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

FileVersion FileVersion::Of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
  return {status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

std::string ReadFile(const std::string& path, size_t limit) {
  const File file = File::OpenToRead(path);
  std::error_code unknown;
  Require(fs::file_size(path, unknown) <= limit || unknown, path, ": is past the limit of ", limit,
          " bytes");
  std::string bytes;
  std::array<char, 1 << 16> block;
  while (const ssize_t size = read(file.descriptor(), block.data(), block.size())) {
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) Fail(path, ": cannot read: ", std::strerror(errno));
    bytes.append(block.data(), size);
    Require(bytes.size() <= limit, path, ": is past the limit of ", limit, " bytes");
  }
  return bytes;
}

// The name is random because a process id is not unique: each run in a container gets the same one.
std::string TemporaryBeside(const std::string& path) {
  std::random_device entropy;
  return fs::path(path).replace_filename(Text(".crema-", std::hex, entropy(), entropy(), ".tmp"));
}

std::string TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen && *chosen ? chosen : "/var/tmp";
}

void ReplaceFileByPath(const std::string& path,
                       const std::function<void(const std::string&)>& write) {
  const std::optional<fs::path> name = NameToReplace(path);
  struct stat earlier {};
  const bool exists = stat(path.c_str(), &earlier) == 0;
  const std::string temporary = TemporaryBeside(name.value_or(TemporaryFolder() + '/'));
  if (File(CreateNew(temporary, exists ? kPrivateMode : kUsualMode)).descriptor() < 0)
    FailToWrite(name ? path : temporary);
  try {
    write(temporary);
    const File file = File::OpenToRead(temporary);
    if (name) {
      if (exists) CopyPermissions(earlier, file.descriptor());
      if (fsync(file.descriptor()) != 0) FailToWrite(path);
      if (rename(temporary.c_str(), name->c_str()) == 0) return;
      // A mount point, such as a file mounted into a container, cannot be replaced by a rename.
      if (errno != EBUSY) FailToWrite(path);
    }
    // Removed first, because the copy to a pipe may block until the process is killed.
    unlink(temporary.c_str());
    CopyInto(path, file);
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

void ReplaceFile(const std::string& path, const std::function<bool(int)>& write) {
  ReplaceFileByPath(path, [&](const std::string& temporary) {
    const File file(open(temporary.c_str(), O_WRONLY | O_CLOEXEC));
    if (file.descriptor() < 0 || !write(file.descriptor())) FailToWrite(path);
  });
}

void WriteFile(const std::string& path, std::string_view bytes) {
  ReplaceFile(path, [&](int descriptor) { return WriteAll(descriptor, bytes); });
}

bool WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

bool ReadAllAt(int descriptor, size_t offset, std::span<std::byte> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t size =
        pread(descriptor, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (size == 0) errno = ENODATA;
    if (size <= 0 && errno != EINTR) return false;
    if (size > 0) done += size;
  }
  return true;
}

void PrepareToWrite(const std::string& path) {
  const fs::path folder = fs::path(path).parent_path();
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  Require(!error, folder.string(), ": cannot create the folder: ", error.message());
  const std::optional<fs::path> name = NameToReplace(path);
  if (!name) {
    if (access(path.c_str(), W_OK) != 0) FailToWrite(path);
    return;
  }
  const std::string probe = TemporaryBeside(*name);
  if (File(CreateNew(probe, kPrivateMode)).descriptor() < 0) FailToWrite(path);
  unlink(probe.c_str());
}

std::string ResolvePath(const std::string& path, const std::string& named_in) {
  std::error_code ignored;
  if (path.empty() || fs::exists(path, ignored)) return path;
  const fs::path beside = fs::path(named_in).parent_path() / path;
  if (fs::exists(beside, ignored)) return beside;
  std::string slashed = path;  // It may have been written on Windows.
  std::ranges::replace(slashed, '\\', '/');
  if (slashed == path) return path;
  slashed = ResolvePath(slashed, named_in);
  return fs::exists(slashed, ignored) ? slashed : path;
}

}  // namespace crema
