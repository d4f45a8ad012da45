#pragma once

#include <string>

#include "core/origin.h"

namespace google::protobuf {
class FieldDescriptor;
class Message;
}  // namespace google::protobuf

namespace crema {

// Parses `text` into `message`, and returns where each field stands. `file` names it in errors.
Origin ParsePrototxt(const std::string& text, const std::string& file,
                     google::protobuf::Message& message);

// Sets or appends a value that is no message, from its text. Returns false if it does not fit.
bool ParseScalar(const std::string& word, const google::protobuf::FieldDescriptor& field,
                 google::protobuf::Message& message);

// Whole or not at all.
void WritePrototxt(const std::string& path, const google::protobuf::Message& message);

}  // namespace crema
