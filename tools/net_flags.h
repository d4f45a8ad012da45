// The flags that are shared by the commands that read a net.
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

// Returns `own`, followed by the names of the flags that choose a net's state and its device.
std::vector<std::string> WithNetFlags(std::vector<std::string> own);

// Returns the flag's `value` or, if that is empty, the only argument. Throws on any extra argument.
std::string FileFrom(const std::string& flag, const std::string& value, const Arguments& arguments);

// Throws if two paths name the same file, so that no output overwrites an input or another output.
void RequireDifferentFiles(const std::vector<std::string>& paths);

// Parses --gpu, which is a list of numbers with commas between, or "all".
std::vector<int> GpusFromFlags();
// If --gpu names several GPUs, the options have the first, as in Caffe.
DeviceOptions DeviceOptionsFromFlags();

proto::Phase PhaseFromFlags(proto::Phase otherwise);

// Applies --level and --stage.
void ApplyStateFlags(proto::NetState& state);

// Reads the net that --model or the only argument names, and sets its phase, level and stages.
NetDefinition ModelFromFlags(const Arguments& arguments, proto::Phase phase);

void LogShapes(const Net& net);

}  // namespace crema::tools
