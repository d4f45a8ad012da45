#pragma once

#include "io/proto/definitions.h"

namespace caffe::detail {

// Returns the layers that the definition's state selects, with a Split layer after each top that
// has several readers. The Splits are named as in Caffe. Every value then has at most one reader.
crema::NetDefinition WithSplits(const crema::NetDefinition& definition);

}  // namespace caffe::detail
