#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <typeinfo>

#include "core/tensor.h"

namespace crema {

class ConvolutionOp;
class Device;
class Group;
class NormalizationOp;
class PoolingOp;
class Reducer;
class SharedCopies;
class WeightCache;
struct ConvolutionSpec;
struct NormalizationSpec;
struct PointwiseOperands;
struct PointwiseStage;
struct PoolingSpec;

// Device memory, aligned to 64 bytes and not initialised. The device must outlive it.
class Buffer {
 public:
  Buffer() = default;
  // Throws when memory runs out, naming the size.
  Buffer(Device& device, size_t bytes);

  void* data() const { return data_.get(); }
  template <class T>
  T* as() const {
    return static_cast<T*>(data());
  }
  size_t bytes() const { return data_ ? data_.get_deleter().bytes : 0; }

  // Grows to at least `bytes`, losing the contents if it does.
  void* Reserve(Device& device, size_t bytes);

 private:
  struct Release {
    Device* device;
    size_t bytes;
    void operator()(void* data) const;
  };
  std::unique_ptr<void, Release> data_;
};

// A portable kernel with its type erased. See launch.h.
struct KernelCall {
  const std::type_info& type;  // A GPU finds its own copy of the kernel by this.
  const void* kernel;
  int64_t count;  // The number of elements, or of rows.
  int64_t cost;   // Roughly how many values each of those touches: for a row, its length.
  void (*run_on_host)(const void* kernel, int64_t begin, int64_t end);
};

// One operand of a matrix product. Element (i, j) of matrix b is at
// b·batch_stride + i·stride + j, with i and j exchanged if it is transposed.
struct MatrixView {
  const void* data;
  int64_t stride;
  bool transposed = false;
  int64_t batch_stride = 0;
};

// Tells a device where it may cache a packed copy of weights that several products will use.
struct CachedCopy {
  WeightCache* cache = nullptr;
  uint64_t version = 0;
  const char* name = "";  // Unique to each matrix of a layer, and to each transpose.
};

// c (rows × columns) = a (rows × depth) · b (depth × columns), `batch` times over.
struct MatrixProduct {
  int64_t rows, columns, depth;
  MatrixView a, b;
  Destination c;
  int64_t c_stride;
  DType dtype;            // The type of a and b.
  DType c_dtype = dtype;  // Either `dtype` or its Real type.
  int64_t batch = 1;
  int64_t c_batch_stride = 0;
  CachedCopy b_copy;
};

// Carries batches from a reading thread to the device, through a ring of host buffers.
class Feed {
 public:
  virtual ~Feed() = default;
  // Waits until the slot's previous batch has been uploaded, and returns the slot's host buffer.
  // The reading thread calls it.
  virtual std::byte* Claim(int slot) = 0;
  // Sends the slot's batch to the device, and returns its address there, which is valid for work
  // queued before the next Send. On a device that records, the address is the same every time.
  virtual const std::byte* Send(int slot) = 0;
};

// Work that can be queued again as a whole: a CUDA graph.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual void Replay() = 0;
};

// Memory, and a queue of work that runs in order. Only Download and Synchronize wait for it.
// One thread uses a device at a time; separate devices are independent.
class Device {
 public:
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual std::string name() const = 0;
  // Whether the device's memory is the host's, and its work is done by the time a call returns.
  virtual bool is_host() const = 0;
  // False if the device runs only the reference operations, which tuned ones are tested against.
  bool tuned() const { return tuned_; }

  // `host` may be reused as soon as Upload returns.
  virtual void Upload(void* to, const void* host, size_t bytes) = 0;
  virtual void Download(void* host, const void* from, size_t bytes) = 0;
  virtual void Zero(void* data, size_t bytes) = 0;
  virtual void Synchronize() = 0;

  // Returns memory that one operation may use until it returns. The next call invalidates it.
  virtual void* Scratch(size_t bytes) = 0;

  virtual void Launch(const KernelCall& call) = 0;
  virtual void Multiply(const MatrixProduct& product) = 0;

  // The work that `queue` queues follows all earlier work, but may run beside later work, until the
  // next OnSideStream, JoinSideStream or wait. It has scratch memory of its own.
  virtual void OnSideStream(const std::function<void()>& queue) { queue(); }
  virtual void JoinSideStream() {}

  // The device's tuned operations. Each returns null or false to decline, and the reference one is
  // then used. Callers go through PrepareConvolution and its like, which make that choice.
  virtual std::unique_ptr<ConvolutionOp> TunedConvolution(const ConvolutionSpec& spec) = 0;
  virtual std::unique_ptr<NormalizationOp> TunedNormalization(const NormalizationSpec& spec) = 0;
  virtual std::unique_ptr<PoolingOp> TunedPooling(const PoolingSpec& spec) = 0;
  virtual bool TunedConvert(const Tensor& from, Format format, Destination to) = 0;
  virtual bool TunedStages(std::span<const PointwiseStage> stages,
                           const PointwiseOperands& operands) = 0;
  // Every rank of the group calls it at once.
  virtual std::shared_ptr<Reducer> TunedReducer(Group& /*group*/) { return nullptr; }

  virtual std::unique_ptr<Feed> MakeFeed(int slots, size_t bytes) = 0;

  // Records, without running it, the work that `queue` queues. `queue` must not allocate, copy to
  // or from the host, or wait. Returns null, and does not call `queue`, if the device cannot
  // record.
  virtual std::unique_ptr<Recording> Record(const std::function<void()>& queue) = 0;

  // Counts the buffers freed so far. A recording holds addresses, so it is stale once this changes.
  uint64_t releases() const { return releases_; }
  // The most memory that buffers have held at once.
  size_t peak_bytes() const { return peak_bytes_; }

  // If this is set, every WeightCache on this device keeps its copies here.
  std::shared_ptr<SharedCopies> shared_copies;

 protected:
  explicit Device(bool tuned) : tuned_(tuned) {}

 private:
  friend class Buffer;
  // Returns null when memory runs out.
  virtual void* Allocate(size_t bytes) = 0;
  virtual void Free(void* data) = 0;

  bool tuned_;
  // These two are atomic, because the last owner of a blob's memory may free it on any thread.
  std::atomic<uint64_t> releases_ = 0;
  std::atomic<size_t> bytes_ = 0;
  size_t peak_bytes_ = 0;
};

}  // namespace crema
