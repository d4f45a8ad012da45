#include "io/formats/numpy_files.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/endian/buffers.hpp>
#include <boost/endian/conversion.hpp>
#include <charconv>
#include <deque>
#include <memory>

#include "core/check.h"
#include "io/files.h"

namespace crema {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Decodes an unsigned integer of up to 8 bytes.
uint64_t LittleEndianValue(std::string_view bytes) {
  uint64_t value = 0;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return boost::endian::little_to_native(value);
}

// Returns the text from a key's value onwards. The header is a Python dictionary literal.
std::string_view EntryOf(std::string_view header, std::string_view key) {
  const size_t at = header.find_first_not_of(": ", header.find(':', header.find(key)));
  Require(at != std::string_view::npos, "its header has no ", key);
  return header.substr(at);
}

Shape ParseTuple(std::string_view text) {
  Require(text.starts_with('(') && text.find(')') != std::string_view::npos,
          "its shape is damaged");
  text = text.substr(1, text.find(')') - 1);
  std::vector<int64_t> sizes;
  // Python 2 writes an L after each size.
  for (size_t at = 0; (at = text.find_first_not_of(", L", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(&text[at], text.end(), sizes.emplace_back());
    Require(error == std::errc(), "its shape is damaged");
    at = end - text.data();
  }
  return Shape(std::move(sizes));
}

class ElementType {
 public:
  // Parses the quoted dtype that begins `text`, such as '<f4'.
  explicit ElementType(std::string_view text) {
    const std::string_view code = text.substr(std::min<size_t>(2, text.size()), 2);
    constexpr std::array kCodes = {"b1", "i1", "i2", "i4", "i8", "u1",
                                   "u2", "u4", "u8", "f2", "f4", "f8"};
    Require(text.size() > 4 && text[4] == text[0] && std::ranges::count(kCodes, code) > 0,
            "its type is ", text.substr(0, std::min<size_t>(text.find(','), 20)),
            ", and not booleans, integers or floats of up to 64 bits");
    is_big_endian_ = text[1] == '>';
    kind_ = code[0];
    bytes_ = code[1] - '0';
  }

  size_t bytes() const { return bytes_; }

  double At(std::string_view data, int64_t index) const {
    uint64_t bits = LittleEndianValue(data.substr(index * bytes_, bytes_));
    const size_t unused = 64 - 8 * bytes_;
    if (is_big_endian_) bits = boost::endian::endian_reverse(bits) >> unused;
    if (kind_ == 'i') return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
    if (kind_ != 'f') return static_cast<double>(bits);
    if (bytes_ == 2) return std::bit_cast<Float16>(static_cast<uint16_t>(bits));
    return bytes_ == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                       : std::bit_cast<double>(bits);
  }

 private:
  bool is_big_endian_;
  char kind_;
  size_t bytes_;
};

// Converts an index in C order to one in Fortran order, in which the first axis changes fastest.
int64_t FortranOffset(const Shape& shape, int64_t index) {
  int64_t offset = 0;
  for (int axis = shape.num_axes() - 1; axis >= 0; index /= shape[axis--]) {
    offset = offset * shape[axis] + index % shape[axis];
  }
  return offset;
}

std::string NpyHeader(const Tensor& tensor) {
  std::string header =
      Text("{'descr': '<f", SizeOf(tensor.dtype), "', 'fortran_order': False, 'shape': (");
  for (const int64_t size : tensor.shape.sizes()) header += Text(size, ", ");
  header += "), }";
  constexpr int64_t kPrefix = 10, kAlignment = 64;
  header.resize(RoundUp(kPrefix + std::ssize(header) + 1, kAlignment) - kPrefix - 1, ' ');
  const boost::endian::little_uint16_buf_t length(static_cast<uint16_t>(header.size() + 1));
  return Text(kNpyMagic, '\1', '\0', length.data()[0], length.data()[1], header, '\n');
}

using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

// Builds an uncompressed archive in memory. Given a path, libzip would replace the file in its own
// way, and bypass ReplaceFile.
ZipSource Archive(const std::map<std::string, Tensor>& arrays) {
  ZipSource bytes(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip(
      bytes ? zip_open_from_source(bytes.get(), ZIP_TRUNCATE, nullptr) : nullptr, zip_discard);
  if (!zip) throw std::bad_alloc();
  zip_source_keep(bytes.get());
  const auto check = [&](bool worked) {
    if (!worked) Fail("cannot write: ", zip_strerror(zip.get()));
  };
  std::deque<std::string> headers;  // libzip reads them only when it closes the archive.
  for (const auto& [name, tensor] : arrays) {
    std::string& header = headers.emplace_back(NpyHeader(tensor));
    const std::array<zip_buffer_fragment_t, 2> parts = {
        {{reinterpret_cast<uint8_t*>(header.data()), header.size()},
         {tensor.as<uint8_t>(), tensor.bytes()}}};
    ZipSource file(zip_source_buffer_fragment(zip.get(), parts.data(), parts.size(), 0),
                   zip_source_free);
    const zip_int64_t index =
        zip_file_add(zip.get(), (name + ".npy").c_str(), file.get(), ZIP_FL_ENC_GUESS);
    check(index >= 0);
    std::ignore = file.release();
    // With a fixed date, equal arrays give equal files.
    constexpr uint16_t kFirstDosDate = 0x21;
    check(zip_set_file_compression(zip.get(), index, ZIP_CM_STORE, 0) == 0 &&
          zip_file_set_dostime(zip.get(), index, 0, kFirstDosDate, 0) == 0);
  }
  check(zip_close(zip.get()) == 0);
  std::ignore = zip.release();
  return bytes;
}

}  // namespace

NumpyArray NumpyArray::Parse(std::string_view bytes) {
  Require(!bytes.starts_with("PK"), "is an .npz archive; save the array by itself with numpy.save");
  Require(bytes.starts_with(kNpyMagic) && bytes.size() >= 12, "is not a .npy file");
  const size_t length_bytes = bytes[6] == 1 ? 2 : 4,
               length = LittleEndianValue(bytes.substr(8, length_bytes));
  bytes.remove_prefix(8 + length_bytes);
  Require(length <= bytes.size(), "is cut short");
  const std::string_view header = bytes.substr(0, length), data = bytes.substr(length);

  const ElementType type(EntryOf(header, "descr"));
  const bool is_fortran = EntryOf(header, "fortran_order").starts_with("True");
  NumpyArray array{ParseTuple(EntryOf(header, "shape"))};
  const int64_t count = array.shape.count();
  Require(data.size() == count * type.bytes(), "has ", data.size(),
          " bytes of values, but its shape ", array.shape, " needs ", count * type.bytes());
  array.values.resize(count);
  for (int64_t i = 0; i < count; ++i)
    array.values[i] = type.At(data, is_fortran ? FortranOffset(array.shape, i) : i);
  return array;
}

NumpyArray NumpyArray::Read(const std::string& path) {
  const std::string bytes = ReadFile(path, kMaxNumpyBytes);
  return WithErrorContext(path, [&] { return Parse(bytes); });
}

void WriteNpz(const std::string& path, const std::map<std::string, Tensor>& arrays) {
  // libzip writes nothing for an empty archive, which is just an end-of-central-directory record.
  if (arrays.empty()) return WriteFile(path, "PK\5\6" + std::string(18, '\0'));
  const ZipSource archive = WithErrorContext(path, [&] { return Archive(arrays); });
  ReplaceFile(path, [&](int descriptor) {
    if (zip_source_open(archive.get()) != 0) return false;
    std::string block(1 << 20, '\0');
    while (const zip_int64_t size = zip_source_read(archive.get(), block.data(), block.size())) {
      if (size < 0 || !WriteAll(descriptor, {block.data(), static_cast<size_t>(size)}))
        return false;
    }
    return true;
  });
}

}  // namespace crema
