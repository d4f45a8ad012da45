#include "io/text_file.h"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/ucnv.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "core/check.h"
#include "io/files.h"

namespace crema {

std::string ReadText(const std::string& path, size_t limit) {
  return DecodeText(ReadFile(path, limit), path);
}

std::string DecodeText(std::string bytes, const std::string& path) {
  Require(bytes.size() <= INT32_MAX, path, ": is past the limit of 2 GiB");
  const auto size = static_cast<int32_t>(bytes.size());
  int32_t mark = 0;
  UErrorCode status = U_ZERO_ERROR;
  if (const char* encoding = ucnv_detectUnicodeSignature(bytes.data(), size, &mark, &status)) {
    const icu::UnicodeString text(bytes.data() + mark, size - mark, encoding);
    Require(!text.isBogus(), path, ": cannot be read as ", encoding);
    bytes.clear();
    text.toUTF8String(bytes);
  }
  Require(bytes.find('\0') == std::string::npos, path,
          ": is a binary file, or UTF-16 with no byte-order mark");
  boost::replace_all(bytes, "\r\n", "\n");
  std::ranges::replace(bytes, '\r', '\n');
  if (bytes.ends_with('\x1a')) bytes.pop_back();  // DOS's end-of-file mark.
  return bytes;
}

std::string Normalized(const std::string& text, NormalForm form) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = form == NormalForm::kComposed
                                           ? icu::Normalizer2::getNFCInstance(status)
                                           : icu::Normalizer2::getNFDInstance(status);
  std::string normal;
  icu::StringByteSink<std::string> sink(&normal);
  if (normalizer) normalizer->normalizeUTF8(0, text, sink, nullptr, status);
  Require(U_SUCCESS(status), "cannot normalize ", Quoted(text), ": ", u_errorName(status));
  return normal;
}

}  // namespace crema
