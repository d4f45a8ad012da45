// Writes crema's schema in the form that Caffe's programs expect. Usage: write_caffe_schema FILE.
// The two schemas have the same wire format, so a message passes between them as bytes.
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <fstream>
#include <iostream>
#include <set>

#include "proto/solver.pb.h"

namespace {

namespace pb = google::protobuf;

// Gives a message its form in Caffe, where each message declares its own Engine enum, and pooling's
// kernel_size, stride and pad are not repeated fields.
void Adapt(pb::DescriptorProto& message) {
  const std::string package = ".crema.proto.";
  for (pb::FieldDescriptorProto& field : *message.mutable_field()) {
    if (field.type_name() == package + "Engine") {
      crema::proto::Engine_descriptor()->CopyTo(message.add_enum_type());
      field.set_type_name("Engine");
    } else if (field.has_type_name()) {
      field.set_type_name(".caffe." + field.type_name().substr(package.size()));
    }
    const std::string& name = field.name();
    if (message.name() == "PoolingParameter" &&
        (name == "kernel_size" || name == "stride" || name == "pad")) {
      field.set_label(pb::FieldDescriptorProto::LABEL_OPTIONAL);
      if (name != "kernel_size") field.set_default_value(name == "stride" ? "1" : "0");
    }
  }
}

void Merge(const pb::FileDescriptor& file, std::set<std::string>& merged,
           pb::FileDescriptorProto& all) {
  if (!merged.insert(file.name()).second) return;
  for (int i = 0; i < file.dependency_count(); ++i) Merge(*file.dependency(i), merged, all);
  for (int i = 0; i < file.enum_type_count(); ++i) {
    if (file.enum_type(i)->name() != "Engine") file.enum_type(i)->CopyTo(all.add_enum_type());
  }
  for (int i = 0; i < file.message_type_count(); ++i) {
    pb::DescriptorProto& message = *all.add_message_type();
    file.message_type(i)->CopyTo(&message);
    Adapt(message);
  }
}

}  // namespace

int main(int argc, char** argv) {
  pb::FileDescriptorProto all;
  all.set_name("caffe.proto");
  all.set_package("caffe");
  std::set<std::string> merged;
  Merge(*crema::proto::SolverParameter::descriptor()->file(), merged, all);
  pb::DescriptorPool pool;
  const pb::FileDescriptor* file = pool.BuildFile(all);
  if (argc == 2 && file && std::ofstream(argv[1]) << file->DebugString() << std::flush) return 0;
  std::cerr << "cannot write Caffe's schema\n";
  return 1;
}
