// The messages of ONNX's own schema that crema reads and writes.
#pragma once

#include "onnx_schema/onnx.pb.h"

namespace crema::onnx {

using ::onnx::AttributeProto;
using ::onnx::GraphProto;
using ::onnx::ModelProto;
using ::onnx::NodeProto;
using ::onnx::TensorProto;
using ::onnx::TensorShapeProto;
using ::onnx::TypeProto;
using ::onnx::ValueInfoProto;

}  // namespace crema::onnx
