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

// Parses `text` into `message`, and returns each field's location. `file` names the text in errors.
// Whatever the schema lacks is skipped and added to `gaps`, or is an error if `gaps` is null.
Origin ParsePrototxt(const std::string& text, const std::string& file,
                     google::protobuf::Message& message, std::vector<Gap>* gaps = nullptr);

// Parses a scalar, and sets or appends it to `field`. Returns false if it does not fit the field.
bool ParseScalar(const std::string& word, const google::protobuf::FieldDescriptor& field,
                 google::protobuf::Message& message);

// Writes the file atomically.
void WritePrototxt(const std::string& path, const google::protobuf::Message& message);

}  // namespace crema
