#include "compat/mode.h"

#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>

#include "backend/cpu/cpu_device.h"
#include "backend/gpu_module.h"
#include "caffe/common.hpp"
#include "caffe/util/math_functions.hpp"
#include "core/check.h"
#include "core/random.h"
#include "io/lists.h"

namespace caffe {
namespace {

using detail::ThreadSettings;

thread_local ThreadSettings thread_settings;

int CountGpus() {
  static const int count = [] {
    try {
      return crema::GpuModule::Get().Count();
    } catch (const crema::Error& error) {
      LOG(WARNING) << "running on the CPU instead: " << error.what();
      return 0;
    }
  }();
  return count;
}

// Programs that were written for Caffe have no other way to ask for int8.
void ReadPrecisionVariables(crema::DeviceOptions& options) {
  const auto read = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value ? value : "");
  };
  const std::string precision = read("CREMA_PRECISION");
  crema::Require(precision.empty() || precision == "fp32" || precision == "int8",
                 "CREMA_PRECISION must be fp32 or int8, not ", crema::Quoted(precision));
  if (precision != "int8") return;
  options.precision = crema::Precision::kInt8;
  options.calibrations = crema::SplitAtCommas(read("CREMA_CALIBRATION"));
  crema::Require(!options.calibrations.empty(),
                 "CREMA_PRECISION is int8, but CREMA_CALIBRATION names no file");
}

}  // namespace

void GlobalInit(int* argc, char*** argv) {
  gflags::ParseCommandLineFlags(argc, argv, /*remove_flags=*/true);
  FLAGS_log_year_in_prefix = false;
  if (!google::IsGoogleLoggingInitialized()) google::InitGoogleLogging((*argv)[0]);
}

Caffe::Brew Caffe::mode() { return thread_settings.mode; }
void Caffe::set_mode(Brew mode) { thread_settings.mode = mode; }

void Caffe::SetDevice(int device) {
  crema::Require(CountGpus() == 0 || CheckDevice(device), "there is no GPU ", device,
                 "; this machine has ", CountGpus(), ", numbered from 0");
  if (std::exchange(thread_settings.gpu, device) != device) thread_settings.gpu_for_blobs.reset();
  // This call also makes that GPU the current one, for the program's own CUDA calls.
  if (CountGpus() > 0) crema::GpuModule::Get().AwaitDefaultStream(device);
}

bool Caffe::CheckDevice(int device) { return device >= 0 && device < CountGpus(); }
int Caffe::FindDevice(int first) { return CheckDevice(first) ? first : -1; }

void Caffe::DeviceQuery() {
  for (const auto& [name, value] : crema::GpuModule::Get().Describe(thread_settings.gpu))
    LOG(INFO) << name << ": " << value;
}

void Caffe::set_random_seed(unsigned int seed) {
  thread_settings.seeds.emplace(seed);
  thread_settings.nets = 0;
  thread_settings.rng.emplace(seed);
}

Caffe::RNG& Caffe::rng_stream() {
  return thread_settings.rng ? *thread_settings.rng : thread_settings.rng.emplace();
}

int Caffe::solver_count() { return thread_settings.solver_count; }
void Caffe::set_solver_count(int count) { thread_settings.solver_count = count; }
int Caffe::solver_rank() { return thread_settings.solver_rank; }
void Caffe::set_solver_rank(int rank) { thread_settings.solver_rank = rank; }
bool Caffe::multiprocess() { return thread_settings.multiprocess; }
void Caffe::set_multiprocess(bool value) { thread_settings.multiprocess = value; }

namespace detail {

ThreadSettings& ThreadSettings::Current() { return thread_settings; }

bool WantsUsableGpu() { return thread_settings.mode == Caffe::GPU && CountGpus() > 0; }

crema::Context NewContext(crema::DType dtype) {
  crema::DeviceOptions options;
  if (WantsUsableGpu()) options.gpu = thread_settings.gpu;
  if (dtype == crema::DType::kFloat64) options.precision = crema::Precision::kFloat64;
  if (dtype == crema::DType::kFloat32) ReadPrecisionVariables(options);
  crema::Context context = crema::Context::Create(options);
  if (thread_settings.seeds) context.seed = thread_settings.seeds->Bits(thread_settings.nets++);
  return context;
}

std::shared_ptr<crema::Device> HostDevice() {
  return std::make_shared<crema::cpu::CpuDevice>(/*threads=*/1, /*tuned=*/false);
}

std::shared_ptr<crema::Device> DeviceForBlob() {
  const std::shared_ptr<crema::Device>& nets = thread_settings.device_of_net;
  if (nets && !nets->is_host()) return nets;
  if (!WantsUsableGpu()) return HostDevice();
  std::shared_ptr<crema::Device>& gpu = thread_settings.gpu_for_blobs;
  if (!gpu) gpu = crema::GpuModule::Get().Open({.gpu = thread_settings.gpu});
  return gpu;
}

std::shared_ptr<crema::Device> CpuForWork() {
  std::shared_ptr<crema::Device>& cpu = thread_settings.cpu_for_work;
  if (!cpu) cpu = crema::Context::Create({}).device;
  return cpu;
}

void AwaitProgram(const crema::Device& device) {
  if (!device.is_host() && WantsUsableGpu())
    crema::GpuModule::Get().AwaitDefaultStream(thread_settings.gpu);
}

void CopyBytes(void* to, const void* from, size_t bytes) {
  WantsUsableGpu() ? crema::GpuModule::Get().CopyAnywhere(to, from, bytes)
                   : void(std::memmove(to, from, bytes));
}

}  // namespace detail
}  // namespace caffe
