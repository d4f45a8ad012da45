#pragma once

#include <memory>
#include <string>

#include "core/shape.h"

struct gzFile_s;

namespace crema {

// An array of bytes in the IDX format of MNIST, plain or gzipped, read from start to end.
class IdxReader {
 public:
  // Throws unless the array has `rank` axes. `kind` names its contents in errors, as in "images".
  IdxReader(std::string path, int rank, const std::string& kind);

  const Shape& shape() const { return shape_; }

  // Reads the next entry along the first axis.
  std::string ReadItem() { return Read(shape_.count(1)); }

  // Throws if the file has more bytes, or if its gzip checksum is wrong.
  void RequireEnd();

 private:
  std::string Read(size_t bytes);

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  Shape shape_;
};

}  // namespace crema
