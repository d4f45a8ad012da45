// The flags that the commands which read a net share.
#pragma once

#include <gflags/gflags_declare.h>

#include <string>
#include <vector>

#include "io/proto/definitions.h"
#include "runtime/net.h"
#include "tools/command.h"

DECLARE_string(model);
DECLARE_string(weights);
DECLARE_int32(iterations);

namespace crema::tools {

// `own`, and then the names of the flags that choose a net's state and its device.
std::vector<std::string> WithNetFlags(std::vector<std::string> own);

// The file that a flag names, or the only argument does.
std::string FileFrom(const std::string& flag, const std::string& value, const Arguments& arguments);

// So that no output takes the place of an input, or of the other output.
void RequireDifferentFiles(const std::vector<std::string>& paths);

// What --gpu names: numbers with commas between, or "all".
std::vector<int> GpusFromFlags();
// With the first of those GPUs, as in Caffe.
DeviceOptions DeviceOptionsFromFlags();

proto::Phase PhaseFromFlags(proto::Phase otherwise);

// Applies --level and --stage.
void ApplyStateFlags(proto::NetState& state);

// The net that --model names, in that phase.
NetDefinition ModelFromFlags(const Arguments& arguments, proto::Phase phase);

void LogShapes(const Net& net);

}  // namespace crema::tools
