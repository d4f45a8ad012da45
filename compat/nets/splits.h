#pragma once

#include "io/proto/definitions.h"

namespace caffe::detail {

// The layers that the definition's state selects, with a Split layer, named as in Caffe, after each
// top that has several readers. Every value then has at most one.
crema::NetDefinition WithSplits(const crema::NetDefinition& definition);

}  // namespace caffe::detail
