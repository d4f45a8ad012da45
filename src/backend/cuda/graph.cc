#include <array>

#include "backend/cuda/operations.h"

namespace crema::cuda {
namespace {

using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;

// Capturing in thread-local mode lets prefetch threads go on waiting for their uploads.
Graph Capture(cudaStream_t stream, const std::function<void()>& queue) {
  Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "begin a graph");
  cudaGraph_t graph = nullptr;
  try {
    queue();
  } catch (...) {
    cudaStreamEndCapture(stream, &graph);
    const Graph abandoned(graph);
    throw;
  }
  Check(cudaStreamEndCapture(stream, &graph), "record a graph");
  return Graph(graph);
}

class GraphRecording final : public Recording {
 public:
  GraphRecording(CudaDevice& device, const Graph& graph) : device_(device) {
    cudaGraphExec_t executable = nullptr;
    Check(cudaGraphInstantiate(&executable, graph.get(), cudaGraphInstantiateFlagUseNodePriority),
          "prepare a graph");
    executable_.reset(executable);
    for (Event& event : finished_) event = MakeEvent();
  }

  // The host may queue a few replays ahead, so that the GPU never waits for it. The lead is bounded
  // because a signal takes effect only after all of the queued work.
  void Replay() override {
    const Event& finished = finished_[replays_++ % finished_.size()];
    AwaitOnHost(finished);
    Check(cudaGraphLaunch(executable_.get(), device_.stream()), "launch a graph");
    Record(finished, device_.stream());
  }

 private:
  CudaDevice& device_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
  std::array<Event, 8> finished_;
  size_t replays_ = 0;
};

}  // namespace

std::unique_ptr<Recording> RecordGraph(CudaDevice& device, const std::function<void()>& queue) {
  return std::make_unique<GraphRecording>(device, Capture(device.stream(), queue));
}

}  // namespace crema::cuda
