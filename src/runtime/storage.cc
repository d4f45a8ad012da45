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
  if (bytes > capacity_) Forget();
}

void Storage::Forget() {
  capacity_ = bytes_;
  has_borrowed_ = false;
  on_device_.reset();
  on_host_.reset();
  newest_ = Newest::kBoth;
  version_ = NextVersion();
}

void Storage::BorrowHost(void* memory) {
  Borrow(memory, device_->is_host() ? Newest::kDevice : Newest::kHost);
}

void Storage::BorrowDevice(void* memory) { Borrow(memory, Newest::kDevice); }

void Storage::Borrow(void* memory, Newest side) {
  std::shared_ptr<void>& copy = side == Newest::kHost ? on_host_ : on_device_;
  copy = {std::shared_ptr<void>(), memory};  // It points there, and owns nothing.
  capacity_ = bytes_;
  has_borrowed_ = true;
  newest_ = side;
  version_ = NextVersion();
}

void Storage::Return() {
  if (has_borrowed_) Forget();
}

std::shared_ptr<void> Storage::ShareHost() const {
  ReadHost();
  return device_->is_host() ? on_device_ : on_host_;
}

const void* Storage::ReadHost() const {
  if (device_->is_host()) return ReadDevice();
  if (!on_host_) {
    on_host_.reset(AllocateHost(std::max<size_t>(capacity_, 1)), FreeHost());
    Require(on_host_ != nullptr, "out of memory: cannot allocate ", capacity_, " bytes");
    std::memset(on_host_.get(), 0, capacity_);
  }
  if (newest_ == Newest::kDevice) {
    device_->Download(on_host_.get(), on_device_.get(), bytes_);
    newest_ = Newest::kBoth;
  }
  return on_host_.get();
}

const void* Storage::ReadDevice() const {
  if (!on_device_) {
    // The device must outlive its buffer, which ShareHost may give away.
    const auto owner = std::make_shared<std::pair<std::shared_ptr<Device>, Buffer>>(
        device_, Buffer(*device_, capacity_));
    on_device_ = {owner, owner->second.data()};
    // Any thread may be the first to read, so this does not call on the CPU's workers.
    device_->is_host() ? void(std::memset(on_device_.get(), 0, capacity_))
                       : device_->Zero(on_device_.get(), capacity_);
  }
  if (newest_ == Newest::kHost && on_host_) {
    device_->Upload(on_device_.get(), on_host_.get(), bytes_);
    newest_ = Newest::kBoth;
  }
  return on_device_.get();
}

void* Storage::WriteHost() {
  void* data = const_cast<void*>(ReadHost());
  newest_ = Newest::kHost;
  version_ = NextVersion();
  return data;
}

void* Storage::WriteDevice() {
  void* data = const_cast<void*>(ReadDevice());
  newest_ = Newest::kDevice;
  version_ = NextVersion();
  return data;
}

}  // namespace crema
