// Converts a protobuf message between schemas by serializing it. Caffe's messages and crema's have
// the same wire format, and so do the blob messages of every fork.
#pragma once

#include <google/protobuf/message.h>

#include "core/check.h"

namespace caffe::detail {

inline void Convert(const google::protobuf::Message& from, google::protobuf::Message& to) {
  crema::Require(to.ParsePartialFromString(from.SerializePartialAsString()), "a ",
                 from.GetDescriptor()->name(), " is past protobuf's limit of 2 GiB");
}

template <class To>
To Converted(const google::protobuf::Message& from) {
  To to;
  Convert(from, to);
  return to;
}

}  // namespace caffe::detail
