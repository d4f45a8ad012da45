#pragma once

#include <google/protobuf/message.h>

// Programs count on getting this from Caffe.
#include <boost/filesystem.hpp>

#include "caffe/common.hpp"
#include "caffe/detail/image_io.hpp"
#include "caffe/proto/caffe.pb.h"
#include "caffe/util/format.hpp"

namespace caffe {

using google::protobuf::Message;

// On failure, the OrDie functions throw, and the other two log the cause and return false.
void ReadProtoFromTextFileOrDie(const string& file, Message* proto);
void ReadProtoFromBinaryFileOrDie(const string& file, Message* proto);
bool ReadProtoFromTextFile(const string& file, Message* proto);
bool ReadProtoFromBinaryFile(const string& file, Message* proto);

// These write the whole file or nothing.
void WriteProtoToTextFile(const Message& proto, const string& file);
void WriteProtoToBinaryFile(const Message& proto, const string& file);

// MakeTempDir creates a new folder. MakeTempFilename gives an unused name inside a new folder.
void MakeTempDir(string* folder);
void MakeTempFilename(string* file);

}  // namespace caffe
