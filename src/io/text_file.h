#pragma once

#include <string>

namespace crema {

inline constexpr size_t kMaxTextBytes = size_t{64} << 20;

// Reads a text file, and converts its line ends to \n. A file with a byte-order mark is converted
// to UTF-8. Any other keeps its encoding, as in Caffe, since its bytes name files and layers.
// Binary files are refused.
std::string ReadText(const std::string& path, size_t limit = kMaxTextBytes);
// Like ReadText, but takes the file's bytes.
std::string DecodeText(std::string bytes, const std::string& path);

// Unicode's NFC, which keyboards type, and NFD, in which macOS names files.
enum class NormalForm { kComposed, kDecomposed };

// Converts text to that normal form. Bytes that are not UTF-8 stay as they are.
std::string Normalized(const std::string& text, NormalForm form);

}  // namespace crema
