#pragma once

#include <string>
#include <vector>

#include "core/origin.h"
#include "io/proto/fork_fields.h"

namespace google::protobuf {
class FieldDescriptor;
class Message;
}  // namespace google::protobuf

namespace crema {

// Parses `text` into `message`, and returns where each field stands. `file` names it in errors.
// What the schema lacks is passed over and added to `gaps` or, if that is null, refused.
Origin ParsePrototxt(const std::string& text, const std::string& file,
                     google::protobuf::Message& message, std::vector<Gap>* gaps = nullptr);

// Sets or appends a value that is no message, from its text. Returns false if it does not fit.
bool ParseScalar(const std::string& word, const google::protobuf::FieldDescriptor& field,
                 google::protobuf::Message& message);

// Whole or not at all.
void WritePrototxt(const std::string& path, const google::protobuf::Message& message);

}  // namespace crema
