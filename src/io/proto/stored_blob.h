// Converts between BlobProto and plain arrays.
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

// Moves values into the usual fields, which the other functions here read. NVIDIA's fork stores
// them as raw_data, and C3D 1.0 under other field numbers.
void UnpackRawData(proto::BlobProto& blob);

// Copies the values to host memory, converting their type. Throws unless the shapes match. A legacy
// four-axis shape may have extra leading ones, and a five-axis shape matches a vector or a matrix
// that differs from it only by axes of size 1.
void LoadValues(const proto::BlobProto& blob, const Tensor& host);

// Writes the shape and values of `host` to `blob`. `diff` is null, or as large as `host`.
void StoreValues(const Tensor& host, const void* diff, proto::BlobProto& blob);

}  // namespace crema
