#pragma once

#include <string>

namespace crema {

inline constexpr size_t kMaxTextBytes = size_t{64} << 20;

// A text file with \n line ends. One that begins with a byte-order mark becomes UTF-8. Any other
// keeps its bytes, as in Caffe, since they name files and layers. Binary files are refused.
std::string ReadText(const std::string& path, size_t limit = kMaxTextBytes);
// The same, from the file's bytes.
std::string DecodeText(std::string bytes, const std::string& path);

// Unicode's NFC, which keyboards type, and NFD, in which macOS names files.
enum class NormalForm { kComposed, kDecomposed };

// Bytes that are not UTF-8 stay as they are.
std::string Normalized(const std::string& text, NormalForm form);

}  // namespace crema
