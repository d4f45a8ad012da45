#include "runtime/blob.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "io/proto/stored_blob.h"

namespace crema {

Blob::Blob(const std::shared_ptr<Device>& device, Shape shape, DType dtype)
    : shape_(shape),
      dtype_(dtype),
      data_(device, count() * SizeOf(dtype)),
      diff_(device, count() * SizeOf(dtype)) {}

void Blob::Reshape(const Shape& shape) {
  shape_ = shape;
  data_.Resize(count() * SizeOf(dtype_));
  diff_.Resize(count() * SizeOf(dtype_));
}

std::vector<double> Blob::Get(const Storage& storage) const {
  return VisitReal(dtype_, [&]<class T>() {
    const T* first = static_cast<const T*>(storage.ReadHost());
    return std::vector<double>(first, first + count());
  });
}

void Blob::Set(std::span<const double> values, Storage& storage) {
  Require(std::ssize(values) == count(), "a blob of shape ", shape_, " cannot take ", values.size(),
          " values");
  VisitReal(dtype_,
            [&]<class T>() { std::ranges::copy(values, static_cast<T*>(storage.WriteHost())); });
}

bool Blob::IsFinite() const {
  return VisitReal(dtype_, [&]<class T>() {
    const T* first = static_cast<const T*>(data_.ReadHost());
    return std::all_of(first, first + count(), [](T value) { return std::isfinite(value); });
  });
}

void Blob::Load(const proto::BlobProto& stored) {
  LoadValues(stored, {data_.WriteHost(), shape_, dtype_});
}

void Blob::Store(proto::BlobProto& stored, bool with_diff) const {
  StoreValues(HostView(data_), with_diff ? diff_.ReadHost() : nullptr, stored);
}

}  // namespace crema
