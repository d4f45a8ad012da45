#include "io/formats/hdf5_rows.h"

#include <fcntl.h>
#include <glog/logging.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/check.h"
#include "io/formats/hdf5_file.h"

namespace crema {
namespace {

// Opening the file costs little beside reading this much.
constexpr size_t kUsualBlockBytes = 4 << 20;

}  // namespace

Hdf5Rows::Hdf5Rows(std::string path, std::string name, const Options& options)
    : path_(std::move(path)),
      name_(std::move(name)),
      dtype_(options.dtype),
      version_(FileVersion::Of(path_)) {
  const Hdf5File file = Hdf5File::Open(path_);
  shape_ = file.ShapeOf(name_);
  Require(shape_.num_axes() > 0, path_, ": ", Quoted(name_), " has no axes");
  row_bytes_ = shape_.count(1) * SizeOf(dtype_);
  const auto rows_in = [&](size_t bytes) {
    return static_cast<int64_t>(std::max<size_t>(bytes / std::max<size_t>(row_bytes_, 1), 1));
  };
  const int64_t most = rows_in(options.budget), chunk = file.RowsPerChunk(name_);
  if (shape_[0] * row_bytes_ <= options.budget) {
    block_rows_ = shape_[0];
    if (shape_.count() > 0) LoadBlock(file, 0);
    RequireUnchanged();
  } else if (!options.random_order || chunk > 1) {
    block_rows_ = std::min(DivideUp(rows_in(kUsualBlockBytes), chunk) * chunk, most);
    must_unpack_ = options.random_order;
  }
}

std::byte* Hdf5Rows::Read(std::span<const int64_t> rows, std::byte* to) {
  if (row_bytes_ == 0) return to;
  if (must_unpack_) Unpack();
  std::optional<Hdf5File> file;
  for (const int64_t row : rows) {
    if (unpacked_) {
      if (!ReadAllAt(unpacked_->descriptor(), row * row_bytes_, {to, row_bytes_}))
        Fail(path_, ": cannot read its unpacked copy: ", std::strerror(errno));
    } else {
      if (row / block_rows_ != held_block_) {
        if (!file) file = Reopen();
        LoadBlock(*file, row);
      }
      std::memcpy(to, &block_[row % block_rows_ * row_bytes_], row_bytes_);
    }
    to += row_bytes_;
  }
  if (file) RequireUnchanged();
  return to;
}

Hdf5File Hdf5Rows::Reopen() {
  RequireUnchanged();
  Hdf5File file = Hdf5File::Open(path_);
  // File times are too coarse to show every change, and ReadRows relies on the shape.
  Require(file.ShapeOf(name_) == shape_, path_, ": has changed while it was being read");
  return file;
}

void Hdf5Rows::LoadBlock(const Hdf5File& file, int64_t row) {
  const int64_t first = row / block_rows_ * block_rows_;
  const int64_t count = std::min(block_rows_, shape_[0] - first);
  held_block_ = -1;
  block_.resize(count * row_bytes_);
  file.ReadRows(name_, first, {block_.data(), shape_.With(0, count), dtype_});
  held_block_ = row / block_rows_;
}

void Hdf5Rows::Unpack() {
  File copy = File::CreateUnnamed();
  const size_t bytes = shape_[0] * row_bytes_;
  const int error = copy.descriptor() < 0
                        ? errno
                        : posix_fallocate(copy.descriptor(), 0, static_cast<off_t>(bytes));
  if (error == 0) {
    const Hdf5File file = Reopen();
    for (int64_t row = 0; row < shape_[0]; row += block_rows_) {
      LoadBlock(file, row);
      if (!WriteAll(copy.descriptor(), {reinterpret_cast<char*>(block_.data()), block_.size()}))
        Fail(path_, ": cannot unpack it into ", TemporaryFolder(), ": ", std::strerror(errno));
    }
    RequireUnchanged();
    unpacked_.emplace(std::move(copy));
  } else {
    LOG(WARNING) << path_ << ": shuffling " << Quoted(name_) << " will be slow, since its " << bytes
                 << " bytes cannot be unpacked into " << TemporaryFolder() << ": "
                 << std::strerror(error) << "; TMPDIR chooses another folder";
  }
  must_unpack_ = false;
  block_rows_ = 1;
  held_block_ = -1;
  block_ = std::vector<std::byte>();
}

// This is checked after each read too, since HDF5 returns zeros if the file is emptied meanwhile.
void Hdf5Rows::RequireUnchanged() {
  if (FileVersion::Of(path_) == version_) return;
  held_block_ = -1;
  Fail(path_, ": has changed while it was being read");
}

}  // namespace crema
