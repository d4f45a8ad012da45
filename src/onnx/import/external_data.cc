#include "onnx/import/external_data.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "core/check.h"
#include "io/files.h"
#include "runtime/simplify/refusals.h"

namespace crema::onnx_import {
namespace {

namespace fs = std::filesystem;

// Resolves `location`, which must stay inside the model's folder. Otherwise a model could copy any
// of the user's files into the weights.
fs::path Locate(const std::string& model_path, const std::string& location) {
  const fs::path relative(location);
  Require(!location.empty() && location.find('\0') == std::string::npos, "names no file");
  Require(relative.is_relative() && std::count(relative.begin(), relative.end(), "..") == 0,
          "is outside the model's folder");
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model_path).parent_path(), error);
  fs::path file = error ? folder : fs::canonical(folder / relative, error);
  Require(!error, "cannot be opened: ", error.message());
  Require(
      std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end(),
      "leads outside the model's folder, through a symbolic link");
  Require(fs::is_regular_file(file, error), "is not a regular file");
  return file;
}

}  // namespace

std::string ReadExternalData(const std::string& model_path,
                             const std::map<std::string, std::string>& entries, int64_t bytes) {
  const auto number = [&](const std::string& key, int64_t value) {
    if (!entries.contains(key)) return value;
    const std::string& text = entries.at(key);
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    Require(error == std::errc() && end == text.data() + text.size() && value >= 0, "has the ", key,
            ' ', simplify::Printable(text));
    return value;
  };
  const std::string location = entries.contains("location") ? entries.at("location") : "";
  try {
    const std::string path = Locate(model_path, location);
    const int64_t offset = number("offset", 0), size = FileVersion::Of(path).bytes;
    Require(number("length", bytes) == bytes, "has a length of ", number("length", bytes),
            " bytes, but the tensor needs ", bytes);
    Require(offset <= size && bytes <= size - offset, "has ", size, " bytes, but the tensor needs ",
            bytes, " from offset ", offset);
    std::string data(bytes, '\0');
    Require(ReadAllAt(File::OpenToRead(path).descriptor(), offset,
                      std::as_writable_bytes(std::span(data))),
            "cannot be read");
    return data;
  } catch (const Error& error) {
    Fail("its external data ", simplify::Printable(location), ' ', error.what());
  }
}

}  // namespace crema::onnx_import
