#include "io/proto/binary_proto.h"

#include <google/protobuf/message.h>

#include <climits>

#include "core/check.h"
#include "io/files.h"

namespace crema {

void ReadBinaryProto(const std::string& path, std::string_view kind,
                     google::protobuf::MessageLite& message) {
  const File file = File::OpenToRead(path);
  Require(message.ParseFromFileDescriptor(file.descriptor()), path, ": is not ", kind,
          ", or is damaged or cut short");
}

void WriteBinaryProto(const std::string& path, const google::protobuf::MessageLite& message) {
  Require(message.ByteSizeLong() <= INT_MAX, path, ": would be past protobuf's limit of 2 GiB");
  ReplaceFile(path, [&](int descriptor) { return message.SerializeToFileDescriptor(descriptor); });
}

}  // namespace crema
