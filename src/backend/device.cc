#include "backend/device.h"

#include <algorithm>

#include "core/check.h"

namespace crema {

Buffer::Buffer(Device& device, size_t bytes)
    : data_(device.Allocate(std::max<size_t>(bytes, 1)), Release{&device, bytes}) {
  if (!data_) {
    Fail("out of memory on ", device.name(), ": cannot allocate ", bytes, " bytes beside the ",
         device.bytes_.load(), " in use; try a smaller batch");
  }
  device.peak_bytes_ = std::max(device.peak_bytes_, device.bytes_ += bytes);
}

void* Buffer::Reserve(Device& device, size_t bytes) {
  if (!data_ || bytes > this->bytes()) {
    data_.reset();  // Free first, so that the old and the new blocks never coexist.
    *this = Buffer(device, bytes);
  }
  return data();
}

void Buffer::Release::operator()(void* data) const {
  device->Free(data);
  device->bytes_ -= bytes;
  ++device->releases_;
}

}  // namespace crema
