// Picks rows of a matrix by indices that are a blob's values.
#pragma once

#include <string>

#include "graph/operation.h"

namespace crema {

// out[i] = table[indices[i]], where a row is all of the table's axes but its first. An index out of
// range is reported.
void GatherRows(const Frame& frame, const Tensor& table, const Tensor& indices, const Tensor& out);

// Computes the gradient of GatherRows. Only the shape and the type of `table` are used.
void ScatterRows(const Frame& frame, const Tensor& table, const Tensor& indices, const Tensor& dout,
                 Destination dtable);

std::string ExplainBadIndex(const Tensor& table, const Fault& fault);

}  // namespace crema
