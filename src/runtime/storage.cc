#include "runtime/storage.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/check.h"

namespace crema {
namespace {

uint64_t NextVersion() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

void Storage::Resize(size_t bytes) {
  bytes_ = bytes;
  if (bytes <= capacity_) return;
  capacity_ = bytes;
  on_device_ = {};
  on_host_.reset();
  newest_ = Newest::kBoth;
  version_ = NextVersion();
}

const void* Storage::ReadHost() const {
  if (device_->is_host()) return ReadDevice();
  if (!on_host_) {
    on_host_.reset(AllocateHost(std::max<size_t>(capacity_, 1)));
    Require(on_host_ != nullptr, "out of memory: cannot allocate ", capacity_, " bytes");
    std::memset(on_host_.get(), 0, capacity_);
  }
  if (newest_ == Newest::kDevice) {
    device_->Download(on_host_.get(), on_device_.data(), bytes_);
    newest_ = Newest::kBoth;
  }
  return on_host_.get();
}

const void* Storage::ReadDevice() const {
  if (!on_device_.data()) {
    on_device_ = Buffer(*device_, capacity_);
    device_->Zero(on_device_.data(), capacity_);
  }
  if (newest_ == Newest::kHost && on_host_) {
    device_->Upload(on_device_.data(), on_host_.get(), bytes_);
    newest_ = Newest::kBoth;
  }
  return on_device_.data();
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
