#include "runtime/context.h"

#include <cstdlib>
#include <random>

#include "backend/cpu/cpu_device.h"
#include "backend/gpu_module.h"
#include "core/check.h"

namespace crema {
namespace {

constexpr int kMaxThreads = 1024;

DType StorageType(Precision precision) {
  switch (precision) {
    case Precision::kBFloat16:
      return DType::kBFloat16;
    case Precision::kFloat16:
      return DType::kFloat16;
    case Precision::kFloat64:
      return DType::kFloat64;
    case Precision::kFloat32:
    case Precision::kTensorFloat32:
    case Precision::kInt8:
      break;
  }
  return DType::kFloat32;
}

std::shared_ptr<Device> OpenDevice(const DeviceOptions& options) {
  const bool is_int8 = options.precision == Precision::kInt8;
  if (options.gpu) return GpuModule::Get().Open(options);
  Require(is_int8 || options.precision == Precision::kFloat32 ||
              options.precision == Precision::kFloat64,
          "this precision needs a GPU; the CPU works in fp32, fp64 or int8");
  return std::make_shared<cpu::CpuDevice>(options.threads, options.optimize || is_int8);
}

std::shared_ptr<const Int8Options> ReadInt8Options(const DeviceOptions& options) {
  if (options.precision != Precision::kInt8) {
    Require(options.calibrations.empty(), "a calibration file is only for the precision int8");
    return nullptr;
  }
  Require(!options.gpu, "int8 runs only on the CPU; on a GPU, use fp16 or bf16");
  Require(!options.calibrations.empty(),
          "int8 needs a calibration file, which `crema calibrate` writes");
  Int8Options int8{.is_portable = !options.optimize};
  for (const std::string& path : options.calibrations)
    int8.calibrations.push_back(Calibration::Read(path));
  return std::make_shared<Int8Options>(std::move(int8));
}

// The variable serves programs written for Caffe, which have no other way to set keep_ties.
bool EnvironmentKeepsTies() {
  const char* variable = std::getenv("CREMA_KEEP_TIES");
  const std::string_view value = variable ? variable : "";
  Require(value.empty() || value == "0" || value == "1", "CREMA_KEEP_TIES must be 0 or 1, not ",
          Quoted(value));
  return value == "1";
}

}  // namespace

Context Context::Create(const DeviceOptions& options) {
  Require(options.threads >= 0 && options.threads <= kMaxThreads, "threads must be from 0 to ",
          kMaxThreads, ", not ", options.threads);
  std::shared_ptr<const Int8Options> int8 = ReadInt8Options(options);
  std::random_device entropy;
  return {OpenDevice(options),
          StorageType(options.precision),
          uint64_t{entropy()} << 32 | entropy(),
          options.keep_ties || EnvironmentKeepsTies(),
          std::move(int8),
          options.gpu};
}

void Context::Join(std::shared_ptr<Group> job) {
  group = std::move(job);
  reducer = MakeReducer(*device, group);
}

Precision ParsePrecision(std::string_view name) {
  if (name == "fp32") return Precision::kFloat32;
  if (name == "tf32") return Precision::kTensorFloat32;
  if (name == "bf16") return Precision::kBFloat16;
  if (name == "fp16") return Precision::kFloat16;
  if (name == "fp64") return Precision::kFloat64;
  if (name == "int8") return Precision::kInt8;
  Fail("precision must be fp32, tf32, bf16, fp16, fp64 or int8, not ", Quoted(name));
}

}  // namespace crema
