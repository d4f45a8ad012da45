// Between BlobProto and plain arrays.
#pragma once

#include "core/tensor.h"

namespace crema {
namespace proto {
class BlobProto;
class BlobShape;
}  // namespace proto

Shape ShapeOf(const proto::BlobShape& shape);

// Throws unless the blob holds as many values as its shape says.
Shape ShapeOf(const proto::BlobProto& blob);

// Moves the values that NVIDIA's fork stores as raw_data, and C3D 1.0 under other field numbers, to
// where the others here read them.
void UnpackRawData(proto::BlobProto& blob);

// Copies the values to host memory, converting them. Throws unless the shapes agree; the older
// four-axis shapes agree with any that differs only by leading ones, and five axes with a vector
// or a matrix that differs only by ones.
void LoadValues(const proto::BlobProto& blob, const Tensor& host);

// `diff` is null, or as large as `host`.
void StoreValues(const Tensor& host, const void* diff, proto::BlobProto& blob);

}  // namespace crema
