#include "io/formats/idx_file.h"

#include <unistd.h>
#include <zlib.h>

#include <boost/endian/conversion.hpp>

#include "core/check.h"
#include "io/files.h"

namespace crema {
namespace {

constexpr int64_t kMaxItemBytes = 1 << 28;
constexpr int kUnsignedBytes = 0x0800;

int64_t BigEndian(const std::string& bytes) {
  return boost::endian::load_big_u32(reinterpret_cast<const uint8_t*>(bytes.data()));
}

}  // namespace

IdxReader::IdxReader(std::string path, int rank, const std::string& kind)
    : path_(std::move(path)),
      file_(gzdopen(dup(File::OpenToRead(path_).descriptor()), "rb"), gzclose) {
  Require(file_ != nullptr, path_, ": cannot open");
  Require(BigEndian(Read(4)) == kUnsignedBytes + rank, path_, ": is not an IDX file of ", kind);
  std::vector<int64_t> sizes(rank);
  for (int64_t& size : sizes) size = BigEndian(Read(4));
  shape_ = WithErrorContext(path_, [&] { return Shape(sizes); });
  Require(shape_.count() > 0, path_, ": holds no ", kind);
  Require(shape_.count(1) <= kMaxItemBytes, path_, ": its ", kind, " are past the limit of ",
          kMaxItemBytes, " bytes each");
}

std::string IdxReader::Read(size_t bytes) {
  std::string data(bytes, '\0');
  Require(gzfread(data.data(), 1, bytes, file_.get()) == bytes, path_, ": is damaged or cut short");
  return data;
}

void IdxReader::RequireEnd() {
  Require(gzgetc(file_.get()) < 0, path_, ": is longer than its header says");
  int status = Z_OK;
  gzerror(file_.get(), &status);
  Require(status == Z_OK, path_, ": is damaged or cut short");
}

}  // namespace crema
