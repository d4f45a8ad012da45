// The three commands that rewrite a file in the current format.
#include <glog/logging.h>

#include "io/proto/binary_proto.h"
#include "io/proto/definitions.h"
#include "io/proto/prototxt.h"
#include "tools/command.h"

namespace crema::tools {
namespace {

void RequireInAndOut(const Arguments& arguments) {
  Require(arguments.size() == 2, "give two files: the one to read, and the one to write");
}

void UpgradeNetText(const Arguments& arguments) {
  RequireInAndOut(arguments);
  WritePrototxt(arguments[1], NetDefinition::Read(arguments[0]).message);
  LOG(INFO) << "Wrote " << arguments[1];
}

void UpgradeNetBinary(const Arguments& arguments) {
  RequireInAndOut(arguments);
  proto::NetParameter net;
  ReadBinaryProto(arguments[0], "a weights file", net);
  // Old weights files name their inputs without giving the shapes.
  if (net.input_dim().empty() && net.input_shape().empty()) net.clear_input();
  WriteBinaryProto(arguments[1], NetDefinition::From(std::move(net), {arguments[0]}).message);
  LOG(INFO) << "Wrote " << arguments[1];
}

void UpgradeSolverText(const Arguments& arguments) {
  RequireInAndOut(arguments);
  SolverDefinition solver = SolverDefinition::Read(arguments[0]);
  const auto upgrade = [&](proto::NetParameter& net) {
    net = NetDefinition::From(std::move(net), {arguments[0]}).message;
  };
  if (solver.message.has_net_param()) upgrade(*solver.message.mutable_net_param());
  if (solver.message.has_train_net_param()) upgrade(*solver.message.mutable_train_net_param());
  for (proto::NetParameter& net : *solver.message.mutable_test_net_param()) upgrade(net);
  WritePrototxt(arguments[1], solver.message);
  LOG(INFO) << "Wrote " << arguments[1];
}

}  // namespace

Command UpgradeNetTextCommand() {
  return {"upgrade_net_proto_text",
          "Rewrites a net's prototxt in the current syntax.",
          "IN OUT",
          "old.prototxt new.prototxt",
          {},
          UpgradeNetText};
}

Command UpgradeNetBinaryCommand() {
  return {"upgrade_net_proto_binary",
          "Rewrites a weights file in the current format.",
          "IN OUT",
          "old.caffemodel new.caffemodel",
          {},
          UpgradeNetBinary};
}

Command UpgradeSolverTextCommand() {
  return {"upgrade_solver_proto_text",
          "Rewrites a solver's prototxt in the current syntax.",
          "IN OUT",
          "old.prototxt new.prototxt",
          {},
          UpgradeSolverText};
}

}  // namespace crema::tools
