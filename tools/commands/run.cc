#include <gflags/gflags.h>
#include <glog/logging.h>

#include "io/files.h"
#include "io/formats/numpy_files.h"
#include "io/lists.h"
#include "runtime/weights/weights_file.h"
#include "tools/inputs/array_input.h"
#include "tools/net_flags.h"

DECLARE_string(output);
DEFINE_string(blobs, "", "blobs to store beside the outputs, with commas between");

namespace crema::tools {
namespace {

void RunNet(const Arguments& arguments) {
  Require(!FLAGS_output.empty(), "--output is missing");
  std::vector<std::string> names = SplitAtCommas(FLAGS_blobs);
  const auto net = LoadNet(ModelFromFlags(arguments, proto::TEST), FLAGS_weights,
                           Context::Create(DeviceOptionsFromFlags()), names);
  for (const auto& [name, array] : ArraysFromFlags(net->model())) {
    net->input(name).Reshape(array.shape);
    net->input(name).SetData(array.values);
  }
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
