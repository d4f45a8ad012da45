#pragma once

#include <string>
#include <string_view>

namespace google::protobuf {
class MessageLite;
}

namespace crema {

// `kind` is what the file should be, for the error: "a weights file".
void ReadBinaryProto(const std::string& path, std::string_view kind,
                     google::protobuf::MessageLite& message);

// Whole or not at all. Throws past protobuf's limit of 2 GiB.
void WriteBinaryProto(const std::string& path, const google::protobuf::MessageLite& message);

}  // namespace crema
