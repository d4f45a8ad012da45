// Streams, events and graphs that put off all work until something waits for it. A missing wait
// thus always shows, where on a GPU it would be a race.
#include <cuda_runtime.h>

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "tests/gpu/test_device/memory.h"
#include "tests/gpu/test_device/rules.h"

namespace {

using Work = std::function<void()>;

struct Queue {
  std::deque<Work> waiting;
  size_t started = 0;

  size_t end() const { return started + waiting.size(); }
  void RunTo(size_t position) {
    while (started < position) {
      const Work work = std::move(waiting.front());
      waiting.pop_front();
      ++started;
      work();
    }
  }
};

struct Machine {
  std::mutex mutex;
  test_device::Memory memory;

  void RunTo(Queue& queue, size_t position) {
    if (queue.started >= position) return;
    memory.SetAccessible(true);
    queue.RunTo(position);
    memory.SetAccessible(false);
  }
};

Machine& machine = *new Machine;  // Never destroyed: a device may be, at exit.
thread_local TestGraph* capture = nullptr;

// Runs a call that a thread may not make while it captures a graph.
template <class Call>
cudaError_t Uncaptured(Call call) {
  if (capture) test_device::Trap("a step allocated, freed or waited while it was being recorded");
  const std::lock_guard lock(machine.mutex);
  call();
  return cudaSuccess;
}

template <class Call>
cudaError_t Allocating(Call call) {
  test_device::RequireNoCollectiveHalfLaunched();
  return Uncaptured(call);
}

}  // namespace

struct TestStream {
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
  std::atomic<bool> is_captured = false;
};
struct TestEvent {
  std::shared_ptr<Queue> queue;
  size_t position = 0;
};
struct TestGraph {
  std::vector<Work> steps;
};

void test_device::Enqueue(cudaStream_t stream, Work work) {
  if (capture) return capture->steps.push_back(std::move(work));
  const std::lock_guard lock(machine.mutex);
  stream->queue->waiting.push_back(std::move(work));
}

const char* cudaGetErrorString(cudaError_t /*error*/) { return "the test device refuses"; }

cudaError_t cudaMalloc(void** data, size_t bytes) {
  Allocating([&] { *data = machine.memory.Allocate(bytes); });
  return *data ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void* data) {
  return Allocating([&] { machine.memory.Free(data); });
}

cudaError_t cudaMallocHost(void** data, size_t bytes) {
  return Allocating([&] { *data = new std::byte[bytes]; });
}

cudaError_t cudaFreeHost(void* data) {
  return Allocating([&] { delete[] static_cast<std::byte*>(data); });
}

// The source is read only when the copy runs. CUDA does that for pinned memory, and a caller cannot
// know that the memory it was given is not pinned.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (kind == cudaMemcpyDefault) {
    return Uncaptured([&] {
      machine.memory.SetAccessible(true);
      std::memmove(to, from, bytes);
      machine.memory.SetAccessible(false);
    });
  }
  bool is_valid = false;
  Uncaptured([&] {
    is_valid = machine.memory.Holds(to, bytes) == (kind != cudaMemcpyDeviceToHost) &&
               machine.memory.Holds(from, bytes) == (kind != cudaMemcpyHostToDevice);
  });
  if (!is_valid) return cudaErrorInvalidValue;
  test_device::Enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t stream) {
  test_device::Enqueue(stream, [=] { std::memset(data, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/,
                                         int /*priority*/) {
  *stream = new TestStream;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  cudaStreamSynchronize(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (!stream) return cudaSuccess;  // Its work is done at once.
  if (stream->is_captured) test_device::Trap("a stream was waited for while it was being recorded");
  return Uncaptured([&] { machine.RunTo(*stream->queue, stream->queue->end()); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new TestEvent;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

// A graph keeps its work in the order it was queued, which satisfies every wait inside it.
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (capture) return cudaSuccess;
  return Uncaptured([&] { *event = {stream->queue, stream->queue->end()}; });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (capture || !event->queue) return cudaSuccess;
  test_device::Enqueue(stream, [mark = *event] { mark.queue->RunTo(mark.position); });
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return Uncaptured([&] {
    if (event->queue) machine.RunTo(*event->queue, event->position);
  });
}

// Time is counted in pieces of work.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  *milliseconds = static_cast<float>(end->position - start->position);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  stream->is_captured = true;
  return Uncaptured([] { capture = new TestGraph; });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  stream->is_captured = false;
  *graph = std::exchange(capture, nullptr);
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned /*flags*/) {
  *executable = new TestGraph(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  for (const Work& step : executable->steps) test_device::Enqueue(stream, step);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}
