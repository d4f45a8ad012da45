#pragma once

#include <string>
#include <string_view>

namespace google::protobuf {
class Descriptor;
}

namespace crema {

inline constexpr int kMaxPrototxtNesting = 32;

// Rewrites what Caffe's forks allow in a prototxt of this type as text that protobuf reads, with
// every line where it was. It quotes bare strings, escapes the backslashes of Windows paths, and
// drops or refuses the fields of fork_fields.h. Any other mistake is left for protobuf to report.
std::string StandardDialect(std::string_view text, const std::string& file,
                            const google::protobuf::Descriptor& type);

}  // namespace crema
