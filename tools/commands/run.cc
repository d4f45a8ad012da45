#include <gflags/gflags.h>
#include <glog/logging.h>

#include <set>

#include "core/suggest.h"
#include "io/files.h"
#include "io/formats/numpy_files.h"
#include "io/lists.h"
#include "runtime/weights/weights_file.h"
#include "tools/net_flags.h"

DECLARE_string(output);
DEFINE_string(input, "", "NAME=FILE.npy for each of the net's inputs, with commas between");
DEFINE_string(blobs, "", "blobs to store beside the outputs, with commas between");

namespace crema::tools {
namespace {

// The name may be left out if there is only one input.
void SetInputs(Net& net) {
  const std::vector<std::string> names = net.model().input_names();
  std::set<std::string> missing(names.begin(), names.end());
  for (const std::string& entry : SplitAtCommas(FLAGS_input)) {
    const size_t equals = entry.find('=');
    Require(equals != std::string::npos || names.size() == 1, "--input takes NAME=FILE, not ",
            Quoted(entry));
    const std::string name = equals == std::string::npos ? names[0] : entry.substr(0, equals);
    Require(std::ranges::count(names, name) > 0, "--input: the net has no input ", Quoted(name),
            Suggestion(name, names));
    Require(missing.erase(name) > 0, "--input gives ", Quoted(name), " twice");
    const NumpyArray array = NumpyArray::Read(entry.substr(equals + 1));
    net.input(name).Reshape(array.shape);
    net.input(name).SetData(array.values);
  }
  if (!missing.empty()) Fail("--input gives nothing for the input ", Quoted(*missing.begin()));
}

void RunNet(const Arguments& arguments) {
  Require(!FLAGS_output.empty(), "--output is missing");
  std::vector<std::string> names = SplitAtCommas(FLAGS_blobs);
  const auto net = LoadNet(ModelFromFlags(arguments, proto::TEST), FLAGS_weights,
                           Context::Create(DeviceOptionsFromFlags()), names);
  SetInputs(*net);
  PrepareToWrite(FLAGS_output);
  net->Forward();
  for (const Net::Output& output : net->outputs()) names.push_back(output.name);
  std::map<std::string, Tensor> arrays;
  for (const std::string& name : names) {
    const Blob& blob = net->blob(name);
    arrays[name] = blob.HostView(blob.data());
    LOG_IF(WARNING, !blob.IsFinite()) << Quoted(name) << " has values that are not finite";
  }
  WriteNpz(FLAGS_output, arrays);
  for (const auto& [name, array] : arrays)
    LOG(INFO) << "Wrote " << name << ' ' << array.shape << " to " << FLAGS_output;
}

}  // namespace

Command RunCommand() {
  return {"run",
          "Runs a net on NumPy arrays, and stores its outputs.",
          "--model=FILE --weights=FILE --input=NAME=FILE.npy[,...] --output=FILE.npz [FLAGS]",
          "--model=deploy.prototxt --weights=net.caffemodel --input=data=x.npy --output=y.npz",
          WithNetFlags({"model", "weights", "input", "output", "blobs"}),
          RunNet};
}

}  // namespace crema::tools
