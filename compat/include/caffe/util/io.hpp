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

// These throw, and the next two log the cause and return false.
void ReadProtoFromTextFileOrDie(const string& file, Message* proto);
void ReadProtoFromBinaryFileOrDie(const string& file, Message* proto);
bool ReadProtoFromTextFile(const string& file, Message* proto);
bool ReadProtoFromBinaryFile(const string& file, Message* proto);

// Whole or not at all.
void WriteProtoToTextFile(const Message& proto, const string& file);
void WriteProtoToBinaryFile(const Message& proto, const string& file);

// A new folder, and a name that nothing has yet, in a new folder.
void MakeTempDir(string* folder);
void MakeTempFilename(string* file);

}  // namespace caffe
