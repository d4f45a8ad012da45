#include <array>
#include <vector>

#include "backend/cuda/operations.h"

namespace crema::cuda {
namespace {

// Uploads each batch from pinned memory to one of two staging ("landing") buffers, on a separate
// stream, while earlier iterations run. The main stream then copies the batch to `current_`, the
// fixed address that a recorded graph reads.
class PinnedFeed final : public Feed {
 public:
  PinnedFeed(CudaDevice& device, int slots, size_t bytes)
      : device_(device), current_(device, bytes), uploads_(MakeStream()) {
    for (Landing& landing : landings_) landing = {Buffer(device, bytes), MakeEvent()};
    for (int i = 0; i < slots; ++i) slots_.push_back({MakePinned(bytes), MakeEvent()});
  }

  ~PinnedFeed() override { cudaStreamSynchronize(uploads_.get()); }

  std::byte* Claim(int slot) override {
    device_.MakeCurrent();  // Otherwise the reading thread would initialise GPU 0.
    AwaitOnHost(slots_[slot].uploaded);
    return static_cast<std::byte*>(slots_[slot].memory.get());
  }

  const std::byte* Send(int index) override {
    cudaStream_t steps = device_.stream();
    const Slot& slot = slots_[index];
    const Landing& landing = landings_[sent_++ % landings_.size()];
    Await(landing.emptied, uploads_.get());
    Copy(landing.memory.data(), slot.memory.get(), cudaMemcpyHostToDevice, uploads_.get());
    Record(slot.uploaded, uploads_.get());
    Await(slot.uploaded, steps);
    Copy(current_.data(), landing.memory.data(), cudaMemcpyDeviceToDevice, steps);
    Record(landing.emptied, steps);
    return current_.as<std::byte>();
  }

 private:
  struct Slot {
    Pinned memory;
    Event uploaded;
  };
  struct Landing {
    Buffer memory;
    Event emptied;
  };

  void Copy(void* to, const void* from, cudaMemcpyKind kind, cudaStream_t stream) const {
    Check(cudaMemcpyAsync(to, from, current_.bytes(), kind, stream), "copy a batch");
  }

  CudaDevice& device_;
  Buffer current_;
  Stream uploads_;
  std::array<Landing, 2> landings_;
  std::vector<Slot> slots_;
  size_t sent_ = 0;
};

}  // namespace

std::unique_ptr<Feed> MakeFeed(CudaDevice& device, int slots, size_t bytes) {
  return std::make_unique<PinnedFeed>(device, slots, bytes);
}

}  // namespace crema::cuda
