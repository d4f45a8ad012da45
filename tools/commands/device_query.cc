#include <glog/logging.h>

#include <iomanip>

#include "backend/gpu_module.h"
#include "tools/net_flags.h"

namespace crema::tools {
namespace {

void DeviceQuery(const Arguments& arguments) {
  Require(arguments.empty(), "device_query takes no arguments");
  std::vector<int> gpus = GpusFromFlags();
  const GpuModule& module = GpuModule::Get();
  if (gpus.empty()) {
    for (int gpu = 0; gpu < module.Count(); ++gpu) gpus.push_back(gpu);
  }
  for (const int gpu : gpus) {
    for (const auto& [name, value] : module.Describe(gpu)) {
      LOG(INFO) << std::left << std::setw(31) << std::setfill(' ') << name + ':' << value;
    }
  }
}

}  // namespace

Command DeviceQueryCommand() {
  return {"device_query", "Describes the GPUs.", "[--gpu=N]", "--gpu=0", {"gpu"}, DeviceQuery};
}

}  // namespace crema::tools
