#include "runtime/storage.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/check.h"
#include "core/host/memory.h"

namespace crema {
namespace {

uint64_t NextVersion() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

void Storage::Resize(size_t bytes) {
  bytes_ = bytes;
  if (bytes > memory_->capacity) Forget();
}

void Storage::Forget() { memory_ = std::make_shared<Memory>(Memory{bytes_, NextVersion()}); }

void Storage::BorrowHost(void* memory) {
  Borrow(memory, device_->is_host() ? Newest::kDevice : Newest::kHost);
}

void Storage::BorrowDevice(void* memory) { Borrow(memory, Newest::kDevice); }

void Storage::Borrow(void* memory, Newest side) {
  std::shared_ptr<void>& copy = side == Newest::kHost ? memory_->on_host : memory_->on_device;
  copy = {std::shared_ptr<void>(), memory};  // An aliasing pointer, which owns nothing.
  memory_->capacity = bytes_;
  memory_->is_borrowed = true;
  memory_->newest = side;
  memory_->version = NextVersion();
}

void Storage::Return() {
  if (memory_->is_borrowed) Forget();
}

void Storage::Share(const Storage& other) {
  if (memory_ == other.memory_) return;
  memory_ = other.memory_;
  memory_->version = NextVersion();
}

std::optional<Storage::Newest> Storage::newest() const {
  if (!memory_->on_host && !memory_->on_device) return {};
  return device_->is_host() ? Newest::kHost : memory_->newest;
}

std::shared_ptr<void> Storage::ShareHost() const {
  ReadHost();
  return device_->is_host() ? memory_->on_device : memory_->on_host;
}

const void* Storage::ReadHost() const {
  if (device_->is_host()) return ReadDevice();
  if (!memory_->on_host) {
    memory_->on_host.reset(AllocateHost(std::max<size_t>(memory_->capacity, 1)), FreeHost());
    Require(memory_->on_host != nullptr, "out of memory: cannot allocate ", memory_->capacity,
            " bytes");
    std::memset(memory_->on_host.get(), 0, memory_->capacity);
  }
  if (memory_->newest == Newest::kDevice) {
    device_->Download(memory_->on_host.get(), memory_->on_device.get(), bytes_);
    memory_->newest = Newest::kBoth;
  }
  return memory_->on_host.get();
}

const void* Storage::ReadDevice() const {
  if (!memory_->on_device) {
    // The device must outlive its buffer, which ShareHost may give away.
    const auto owner = std::make_shared<std::pair<std::shared_ptr<Device>, Buffer>>(
        device_, Buffer(*device_, memory_->capacity));
    memory_->on_device = {owner, owner->second.data()};
    // Any thread may be the first to read, so this does not call on the CPU's workers.
    device_->is_host() ? void(std::memset(memory_->on_device.get(), 0, memory_->capacity))
                       : device_->Zero(memory_->on_device.get(), memory_->capacity);
  }
  if (memory_->newest == Newest::kHost && memory_->on_host) {
    device_->Upload(memory_->on_device.get(), memory_->on_host.get(), bytes_);
    memory_->newest = Newest::kBoth;
  }
  return memory_->on_device.get();
}

void* Storage::WriteHost() {
  void* data = const_cast<void*>(ReadHost());
  memory_->newest = Newest::kHost;
  memory_->version = NextVersion();
  return data;
}

void* Storage::WriteDevice() {
  void* data = const_cast<void*>(ReadDevice());
  memory_->newest = Newest::kDevice;
  memory_->version = NextVersion();
  return data;
}

}  // namespace crema
