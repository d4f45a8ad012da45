// A sum is work on the ranks' streams, so it is put off like any other, and a missing wait shows.
#include <nccl.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/gpu/test_device/rules.h"

namespace {

using namespace std::chrono_literals;

std::atomic<int> launching_threads = 0;

// Every rank but the first is slow to allocate and to launch, so that the first always gets ahead
// of them where nothing holds it back.
thread_local bool is_slow_rank = false;
void DawdleIfSlow() {
  if (is_slow_rank) std::this_thread::sleep_for(1ms);
}

// A sum whose peer has died runs until the communicator is aborted.
void RunUntil(const std::atomic<bool>& is_aborted) {
  const auto deadline = std::chrono::steady_clock::now() + 20s;
  for (; !is_aborted; std::this_thread::sleep_for(1ms)) {
    if (std::chrono::steady_clock::now() > deadline)
      test_device::Trap("a stream would wait for ever for a dead peer");
  }
}

struct Clique {
  explicit Clique(int size) : barrier(size), arrays(size), events(size) {}

  std::barrier<> barrier;
  std::vector<void*> arrays;
  std::vector<cudaEvent_t> events;
};

template <class T>
void AddUp(const std::vector<void*>& arrays, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    T sum = 0;
    for (void* array : arrays) sum += static_cast<T*>(array)[i];
    for (void* array : arrays) static_cast<T*>(array)[i] = sum;
  }
}

}  // namespace

struct TestCommunicator {
  std::shared_ptr<Clique> clique;
  int rank;
  int sums_left_to_peer = test_device::Setting("TEST_DEVICE_PEER_DIES_AFTER", INT32_MAX);
  std::atomic<ncclResult_t> error = ncclSuccess;
  std::shared_ptr<std::atomic<bool>> is_aborted = std::make_shared<std::atomic<bool>>();
};

void test_device::RequireNoCollectiveHalfLaunched() {
  DawdleIfSlow();
  if (launching_threads > 0) Trap("memory was allocated or freed during a collective's launch");
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  static std::atomic<int> last = 0;
  *id = {getpid(), ++last};
  return ncclSuccess;
}

// Ranks in other processes are refused, as NCCL refuses those that share a GPU.
ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int size, ncclUniqueId id, int rank) {
  if (id.process != getpid()) return ncclInvalidUsage;
  static std::mutex mutex;
  static std::map<int, std::shared_ptr<Clique>> cliques;
  std::unique_lock lock(mutex);
  if (!cliques[id.number]) cliques[id.number] = std::make_shared<Clique>(size);
  *communicator = new TestCommunicator{cliques[id.number], rank};
  lock.unlock();
  is_slow_rank = rank > 0;
  cudaEventCreateWithFlags(&(*communicator)->clique->events[rank], 0);
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t /*operation*/, ncclComm_t communicator,
                           cudaStream_t stream) {
  if (from != to) return ncclInvalidUsage;
  test_device::RequireAligned(type == ncclDouble ? sizeof(double) : sizeof(float), {to});
  if (communicator->sums_left_to_peer-- <= 0) {
    test_device::Enqueue(stream, [communicator, is_aborted = communicator->is_aborted] {
      if (!*is_aborted) communicator->error = ncclRemoteError;
      RunUntil(*is_aborted);
    });
    return ncclSuccess;
  }
  ++launching_threads;
  Clique& clique = *communicator->clique;
  clique.arrays[communicator->rank] = to;
  cudaEventRecord(clique.events[communicator->rank], stream);
  clique.barrier.arrive_and_wait();
  if (communicator->rank == 0) {
    for (cudaEvent_t ready : clique.events) cudaStreamWaitEvent(stream, ready, 0);
    test_device::Enqueue(stream, [=, arrays = clique.arrays] {
      type == ncclDouble ? AddUp<double>(arrays, count) : AddUp<float>(arrays, count);
    });
    cudaEventRecord(clique.events[0], stream);
  }
  clique.barrier.arrive_and_wait();
  cudaStreamWaitEvent(stream, clique.events[0], 0);
  clique.barrier.arrive_and_wait();
  DawdleIfSlow();
  --launching_threads;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* error) {
  *error = communicator->error;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  *communicator->is_aborted = true;
  return ncclCommDestroy(communicator);
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
  cudaEventDestroy(communicator->clique->events[communicator->rank]);
  delete communicator;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError ? "a remote process has exited" : "the test device refuses";
}
