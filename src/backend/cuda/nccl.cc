// Sums over GPUs with NCCL, which is loaded only when ranks train together. Where it is missing, or
// the build had no header for it, the sums go through host memory.
#include "backend/cuda/cuda_device.h"
#include "backend/group.h"

#if __has_include(<nccl.h>)

#include <dlfcn.h>
#include <nccl.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>

#ifndef CREMA_NCCL_LIBRARY
#define CREMA_NCCL_LIBRARY "libnccl.so.2"
#endif

namespace crema::cuda {
namespace {

struct Nccl {
  static const Nccl& Get() {
    static const Nccl nccl;
    return nccl;
  }

  template <class Function>
  Function* Find(const char* name) const {
    return library ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
  }

  void* library = dlopen(CREMA_NCCL_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  decltype(&ncclGetUniqueId) get_unique_id = Find<decltype(ncclGetUniqueId)>("ncclGetUniqueId");
  decltype(&ncclCommInitRank) init_rank = Find<decltype(ncclCommInitRank)>("ncclCommInitRank");
  decltype(&ncclAllReduce) all_reduce = Find<decltype(ncclAllReduce)>("ncclAllReduce");
  decltype(&ncclCommDestroy) destroy = Find<decltype(ncclCommDestroy)>("ncclCommDestroy");
  decltype(&ncclCommAbort) abort = Find<decltype(ncclCommAbort)>("ncclCommAbort");
  decltype(&ncclCommGetAsyncError) async_error =
      Find<decltype(ncclCommGetAsyncError)>("ncclCommGetAsyncError");
  decltype(&ncclGetErrorString) error_string =
      Find<decltype(ncclGetErrorString)>("ncclGetErrorString");
};

// The all-reduces have a stream of their own, so they overlap the rest of Backward.
class NcclReducer final : public Reducer {
 public:
  NcclReducer(CudaDevice& device, Group& group, ncclComm_t communicator)
      : device_(device), group_(group), communicator_(communicator) {}
  NcclReducer(const NcclReducer&) = delete;
  NcclReducer& operator=(const NcclReducer&) = delete;

  ~NcclReducer() override {
    cudaStreamSynchronize(stream_.get());
    watchdog_ = {};
    if (!is_aborted_) Nccl::Get().destroy(communicator_);
  }

  std::string name() const override { return "NCCL"; }

  // Allocating, freeing or loading a kernel may wait for every GPU of the process. That deadlocks
  // if one GPU is running an all-reduce that another has yet to launch, so the ranks' threads meet
  // at a barrier before and after the launch.
  void Start(void* data, int64_t count, DType dtype) override {
    Record(ready_, device_.stream());
    Await(ready_, stream_.get());
    group_.MeetOtherThreads();
    const ncclResult_t status = Launch(data, count, dtype);
    group_.MeetOtherThreads();
    device_.RequireNotFailed();
    if (status != ncclSuccess) Fail(Explain(status));
  }

  void Finish() override {
    cudaStream_t queue = device_.stream();
    Record(done_, stream_.get());
    Await(done_, queue);
  }

 private:
  static constexpr std::chrono::milliseconds kPollingPeriod{100}, kLongestLaunch{5000};

  static std::string Explain(ncclResult_t status) {
    return Text("NCCL cannot add over the GPUs: ", Nccl::Get().error_string(status));
  }

  ncclResult_t Launch(void* data, int64_t count, DType dtype) {
    const std::lock_guard lock(launching_);
    if (is_aborted_) return ncclInvalidUsage;
    return Nccl::Get().all_reduce(data, data, count,
                                  dtype == DType::kFloat64 ? ncclDouble : ncclFloat, ncclSum,
                                  communicator_, stream_.get());
  }

  // An all-reduce with a dead peer runs until the communicator is aborted, and blocks every CUDA
  // call that waits for it. A watchdog thread must therefore poll for the error.
  void Watch(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    ncclResult_t status = ncclSuccess;
    while (status == ncclSuccess || status == ncclInProgress) {
      if (stopped.wait_for(lock, stop, kPollingPeriod, [&] { return stop.stop_requested(); }))
        return;
      Nccl::Get().async_error(communicator_, &status);
    }
    // The device is marked first, because aborting lets the queued work go on with garbage.
    device_.MarkFailed(Explain(status));
    // A launch that is itself stuck returns only once the communicator is aborted.
    const std::unique_lock launch(launching_, kLongestLaunch);
    is_aborted_ = true;
    Nccl::Get().abort(communicator_);
  }

  CudaDevice& device_;
  Group& group_;
  ncclComm_t communicator_;
  Stream stream_ = MakeStream(/*priority=*/-1);
  Event ready_ = MakeEvent(), done_ = MakeEvent();
  std::timed_mutex launching_;
  std::atomic<bool> is_aborted_ = false;
  std::jthread watchdog_{[this](const std::stop_token& stop) { Watch(stop); }};
};

}  // namespace

// The ranks use NCCL only if all of them can. For example, it refuses two ranks that share a GPU.
std::shared_ptr<Reducer> CudaDevice::TunedReducer(Group& group) {
  const Nccl& nccl = Nccl::Get();
  const auto all_can = [&](bool can) {
    return std::ranges::count(group.Gather(can ? "yes" : ""), "") == 0;
  };
  MakeCurrent();
  ncclUniqueId id{};
  if (!all_can(nccl.library && (group.rank() > 0 || nccl.get_unique_id(&id) == ncclSuccess)))
    return nullptr;
  std::memcpy(&id, group.Gather({reinterpret_cast<const char*>(&id), sizeof id})[0].data(),
              sizeof id);
  ncclComm_t communicator = nullptr;
  const bool joined = nccl.init_rank(&communicator, group.size(), id, group.rank()) == ncclSuccess;
  auto reducer = joined ? std::make_shared<NcclReducer>(*this, group, communicator) : nullptr;
  return all_can(joined) ? reducer : nullptr;
}

}  // namespace crema::cuda

#else

std::shared_ptr<crema::Reducer> crema::cuda::CudaDevice::TunedReducer(Group& /*group*/) {
  return nullptr;
}

#endif
