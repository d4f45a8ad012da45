#pragma once

#include <string>
#include <string_view>

namespace google::protobuf {
class MessageLite;
}

namespace crema {

// `kind` describes the expected file in errors, as in "a weights file".
void ReadBinaryProto(const std::string& path, std::string_view kind,
                     google::protobuf::MessageLite& message);

// Writes the file atomically. Throws if the message exceeds protobuf's limit of 2 GiB.
void WriteBinaryProto(const std::string& path, const google::protobuf::MessageLite& message);

}  // namespace crema
