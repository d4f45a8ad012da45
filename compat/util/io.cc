#include <cstdlib>
#include <filesystem>

#include "caffe/util/upgrade_proto.hpp"
#include "compat/messages.h"
#include "compat/util/succeeds.h"
#include "io/files.h"
#include "io/proto/binary_proto.h"
#include "io/proto/definitions.h"
#include "io/proto/prototxt.h"
#include "io/text_file.h"

namespace caffe {

void ReadProtoFromTextFileOrDie(const string& file, Message* proto) {
  crema::ParsePrototxt(crema::ReadText(file), file, *proto);
}

void ReadProtoFromBinaryFileOrDie(const string& file, Message* proto) {
  crema::ReadBinaryProto(file, "a " + proto->GetDescriptor()->name(), *proto);
}

bool ReadProtoFromTextFile(const string& file, Message* proto) {
  return detail::Succeeds([&] { ReadProtoFromTextFileOrDie(file, proto); });
}
bool ReadProtoFromBinaryFile(const string& file, Message* proto) {
  return detail::Succeeds([&] { ReadProtoFromBinaryFileOrDie(file, proto); });
}

void WriteProtoToTextFile(const Message& proto, const string& file) {
  crema::WritePrototxt(file, proto);
}
void WriteProtoToBinaryFile(const Message& proto, const string& file) {
  crema::WriteBinaryProto(file, proto);
}

void MakeTempDir(string* folder) {
  *folder = crema::TemporaryFolder() + "/caffe.XXXXXX";
  crema::Require(mkdtemp(folder->data()) != nullptr, "cannot make a folder in ",
                 crema::TemporaryFolder());
}

void MakeTempFilename(string* file) {
  MakeTempDir(file);
  *file += "/file";
}

bool UpgradeNetAsNeeded(const string& file, NetParameter* param) {
  auto net = detail::Converted<crema::proto::NetParameter>(*param);
  // Old weights files name their inputs without giving the shapes.
  if (net.input_dim().empty() && net.input_shape().empty()) net.clear_input();
  *param =
      detail::Converted<NetParameter>(crema::NetDefinition::From(std::move(net), {file}).message);
  return true;
}

bool UpgradeSolverAsNeeded(const string& file, SolverParameter* param) {
  *param = detail::Converted<SolverParameter>(
      crema::SolverDefinition::From(detail::Converted<crema::proto::SolverParameter>(*param),
                                    {file})
          .message);
  return true;
}

void ReadNetParamsFromTextFileOrDie(const string& file, NetParameter* param) {
  ReadProtoFromTextFileOrDie(file, param);
  UpgradeNetAsNeeded(file, param);
}

void ReadNetParamsFromBinaryFileOrDie(const string& file, NetParameter* param) {
  ReadProtoFromBinaryFileOrDie(file, param);
  UpgradeNetAsNeeded(file, param);
}

void ReadSolverParamsFromTextFileOrDie(const string& file, SolverParameter* param) {
  ReadProtoFromTextFileOrDie(file, param);
  UpgradeSolverAsNeeded(file, param);
  if (param->has_snapshot_prefix()) return;
  // The default prefix comes from the file's name, which the message does not carry, so it is set
  // here.
  param->set_snapshot_prefix(std::filesystem::path(file).replace_extension());
}

}  // namespace caffe
