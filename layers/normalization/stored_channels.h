#pragma once

#include "core/shape.h"
#include "io/proto/stored_blob.h"
#include "proto/blob.pb.h"

namespace crema {

// The forks store a value for each channel as (C), (1, C) or (1, C, 1, 1). This gives a stored blob
// the shape that is wanted, if it has as many values.
inline void TakeShape(proto::BlobProto& stored, const Shape& wanted) {
  if (ShapeOf(stored).count() != wanted.count()) return;
  stored.clear_num();
  stored.clear_channels();
  stored.clear_height();
  stored.clear_width();
  stored.mutable_shape()->mutable_dim()->Assign(wanted.begin(), wanted.end());
}

}  // namespace crema
