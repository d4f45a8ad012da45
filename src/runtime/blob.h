#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/storage.h"

namespace crema {
namespace proto {
class BlobProto;
}

// An array of values (data) and one of their gradients (diff), always in Caffe's order.
class Blob {
 public:
  // `dtype` is float32 or float64.
  Blob(const std::shared_ptr<Device>& device, Shape shape, DType dtype);

  const Shape& shape() const { return shape_; }
  int64_t count() const { return shape_.count(); }
  DType dtype() const { return dtype_; }

  // The values are unspecified afterwards, unless the count is the same.
  void Reshape(const Shape& shape);

  Storage& data() { return data_; }
  const Storage& data() const { return data_; }
  Storage& diff() { return diff_; }
  const Storage& diff() const { return diff_; }

  // These copy the values as doubles, whatever the dtype. The setters throw unless given count()
  // values.
  std::vector<double> GetData() const { return Get(data_); }
  std::vector<double> GetDiff() const { return Get(diff_); }
  void SetData(std::span<const double> values) { Set(values, data_); }
  void SetDiff(std::span<const double> values) { Set(values, diff_); }

  // Returns a read-only view of `storage`, which is data() or diff(), on the host.
  Tensor HostView(const Storage& storage) const {
    return {const_cast<void*>(storage.ReadHost()), shape_, dtype_};
  }

  bool IsFinite() const;

  void Load(const proto::BlobProto& stored);
  void Store(proto::BlobProto& stored, bool with_diff = false) const;

 private:
  std::vector<double> Get(const Storage& storage) const;
  void Set(std::span<const double> values, Storage& storage);

  Shape shape_;
  DType dtype_;
  Storage data_, diff_;
};

}  // namespace crema
