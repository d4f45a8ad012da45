#pragma once

#include "backend/device.h"
#include "ops/axis_rows.h"

namespace crema {

// y = e^x / Σ e^x, along each row.
void TakeSoftmax(Device& device, const AxisRows& rows, const Tensor& x, void* y);

}  // namespace crema
