#include "io/proto/stored_blob.h"

#include <algorithm>
#include <climits>
#include <cstring>

#include "core/check.h"
#include "proto/blob.pb.h"

namespace crema {
namespace {

bool HasOldShape(const proto::BlobProto& blob) {
  return blob.has_num() || blob.has_channels() || blob.has_height() || blob.has_width();
}

Shape WithFourAxes(const Shape& shape) {
  std::vector<int64_t> sizes = shape.sizes();
  sizes.insert(sizes.begin(), std::max(0, 4 - shape.num_axes()), 1);
  return Shape(std::move(sizes));
}

// C3D 1.0 renumbers BlobProto's fields: 1 to 5 are the sizes, and 6 (usually `diff`) is the values.
void UnpackFiveAxes(proto::BlobProto& blob) {
  const google::protobuf::UnknownFieldSet& unknown = blob.unknown_fields();
  for (int i = 0; i < unknown.field_count(); ++i) {
    const google::protobuf::UnknownField& width = unknown.field(i);
    if (width.number() != 5 || width.type() != width.TYPE_VARINT) continue;
    proto::BlobProto usual;
    for (const int size : {blob.num(), blob.channels(), blob.height(), blob.width(),
                           static_cast<int>(width.varint())})
      usual.mutable_shape()->add_dim(size);
    usual.mutable_data()->Swap(blob.mutable_diff());
    blob = std::move(usual);
    return;
  }
}

// The video forks store a bias or a matrix with five axes.
bool IsPaddedToFiveAxes(const Shape& stored, const Shape& wanted) {
  const auto squeezed = [](const Shape& shape) {
    std::vector<int64_t> sizes = shape.sizes();
    std::erase(sizes, 1);
    return sizes;
  };
  return stored.num_axes() == 5 && wanted.num_axes() <= 2 && squeezed(stored) == squeezed(wanted);
}

}  // namespace

Shape ShapeOf(const proto::BlobShape& shape) {
  return Shape(std::vector<int64_t>(shape.dim().begin(), shape.dim().end()));
}

Shape ShapeOf(const proto::BlobProto& blob) {
  Shape shape = HasOldShape(blob) ? Shape{blob.num(), blob.channels(), blob.height(), blob.width()}
                                  : ShapeOf(blob.shape());
  const int values = blob.double_data().empty() ? blob.data_size() : blob.double_data_size();
  Require(values == shape.count(), "a blob of shape ", shape, " holds ", values, " values");
  return shape;
}

void UnpackRawData(proto::BlobProto& blob) {
  UnpackFiveAxes(blob);
  if (!blob.has_raw_data() || !blob.data().empty() || !blob.double_data().empty()) return;
  const std::unique_ptr<std::string> raw(blob.release_raw_data());
  const auto unpack = [&]<class T>(T value, auto& values) {
    Require(raw->size() % sizeof value == 0, "its raw_data is cut short");
    for (size_t at = 0; at < raw->size(); at += sizeof value) {
      std::memcpy(static_cast<void*>(&value), raw->data() + at, sizeof value);
      values.Add(value);
    }
  };
  switch (blob.raw_data_type()) {
    case proto::BlobProto::DOUBLE:
      return unpack(0.0, *blob.mutable_double_data());
    case proto::BlobProto::FLOAT:
      return unpack(0.0f, *blob.mutable_data());
    case proto::BlobProto::FLOAT16:
      return unpack(Float16(), *blob.mutable_data());
    default:
      Fail("its raw_data has the type ", proto::BlobProto::Type_Name(blob.raw_data_type()),
           ", and not a floating-point one");
  }
}

void LoadValues(const proto::BlobProto& blob, const Tensor& host) {
  const Shape stored = ShapeOf(blob);
  Require(stored == (HasOldShape(blob) ? WithFourAxes(host.shape) : host.shape) ||
              IsPaddedToFiveAxes(stored, host.shape),
          "the stored shape is ", stored, ", but the net needs ", host.shape);
  VisitReal(host.dtype, [&]<class T>() {
    if (blob.double_data().empty()) {
      std::ranges::copy(blob.data(), host.as<T>());
    } else {
      std::ranges::copy(blob.double_data(), host.as<T>());
    }
  });
}

void StoreValues(const Tensor& host, const void* diff, proto::BlobProto& blob) {
  Require(host.bytes() <= INT_MAX, "a blob of shape ", host.shape,
          " is past protobuf's limit of 2 GiB");
  blob.Clear();
  blob.mutable_shape()->mutable_dim()->Add(host.shape.begin(), host.shape.end());
  const auto append = [&]<class T>(const void* values, google::protobuf::RepeatedField<T>* field) {
    const T* first = static_cast<const T*>(values);
    if (first) field->Add(first, first + host.count());
  };
  if (host.dtype == DType::kFloat64) {
    append(host.data, blob.mutable_double_data());
    append(diff, blob.mutable_double_diff());
  } else {
    append(host.data, blob.mutable_data());
    append(diff, blob.mutable_diff());
  }
}

}  // namespace crema
