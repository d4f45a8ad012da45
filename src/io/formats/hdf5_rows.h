#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/tensor.h"
#include "io/files.h"

namespace crema {

class Hdf5File;

// Gives random access to the rows of one dataset in an HDF5 file, in bounded memory. The file is
// open only during a call, so it stays free to be rewritten.
//
// A dataset that fits the budget is read whole, at once. A larger one is read a block at a time. In
// a random order, that would decompress a whole chunk for each row, so a dataset whose chunks span
// several rows is unpacked once, into a temporary file.
class Hdf5Rows {
 public:
  struct Options {
    DType dtype = DType::kFloat32;
    bool random_order = false;  // How the rows will be asked for. It affects only the speed.
    size_t budget = 0;          // The most bytes of rows to keep, though one row is always kept.
  };

  Hdf5Rows(std::string path, std::string name, const Options& options);

  const Shape& shape() const { return shape_; }
  // The size of the rows that are cached between calls.
  size_t held_bytes() const { return block_rows_ * row_bytes_; }

  // Copies those rows one after another to `to`, and returns where they end. Throws if it must read
  // the file and the file has changed.
  std::byte* Read(std::span<const int64_t> rows, std::byte* to);

 private:
  Hdf5File Reopen();
  void LoadBlock(const Hdf5File& file, int64_t row);
  void Unpack();
  void RequireUnchanged();

  std::string path_, name_;
  DType dtype_;
  FileVersion version_;
  Shape shape_;
  size_t row_bytes_ = 0;

  int64_t block_rows_ = 1;   // Each block begins at a multiple of this.
  int64_t held_block_ = -1;  // The index of the block in `block_`, or -1.
  std::vector<std::byte> block_;

  bool must_unpack_ = false;
  std::optional<File> unpacked_;
};

}  // namespace crema
