#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backend/device.h"
#include "backend/group.h"
#include "core/check.h"
#include "core/tensor.h"
#include "graph/run_state.h"

namespace crema {

// The operands of one step, in device memory. Bottoms and tops share one format, which the
// layer's traits allow, and never overlap. Weights are planar and of the Real type.
struct Frame {
  Device& device;
  std::vector<Tensor> bottoms, tops, weights;

  // Whether Backward follows. It may read only the bottoms and tops that the traits name.
  bool backward = false;
  std::vector<Tensor> top_diffs;
  // False where not needed. A layer writes them in order, since two may be one blob's.
  std::vector<Destination> bottom_diffs;
  // Null where not needed. They are added to.
  std::vector<void*> weight_diffs;
  bool uses_side_stream = false;  // See Traits. If so, Backward must call Device::OnSideStream.
  bool keep_ties = false;         // For ConvolutionSpec.

  // It stands for this step's weights as they are now, and for no others.
  uint64_t weights_version = 0;
  RunHandle run;
  Ranks ranks;

  Destination weight_diff(size_t index) const { return {weight_diffs[index], true}; }

  static std::vector<Shape> ShapesOf(const std::vector<Tensor>& tensors) {
    std::vector<Shape> shapes;
    shapes.reserve(tensors.size());
    for (const Tensor& tensor : tensors) shapes.push_back(tensor.shape);
    return shapes;
  }
  std::vector<Shape> bottom_shapes() const { return ShapesOf(bottoms); }

  // The tops' shapes, with that many entries in their first axes.
  std::vector<Shape> TopsWithRows(int64_t rows) const {
    std::vector<Shape> shapes = ShapesOf(tops);
    for (Shape& shape : shapes) shape = shape.With(0, rows);
    return shapes;
  }
};

// One step of a plan: a layer, a fused chain of layers, or a change of format.
class Operation {
 public:
  virtual ~Operation() = default;

  // Called whenever the shapes are new, to choose kernels and allocate. Only shapes, formats and
  // which diffs are needed are final yet.
  virtual void Prepare(const Frame& /*frame*/) {}

  // Host work before forward pass number `pass`, such as sending a batch.
  virtual void Stage(const Frame& /*frame*/, uint64_t /*run*/) {}

  // The tops' shapes. If the traits ask for it, this comes before each Forward, and may wait for
  // the device.
  virtual std::vector<Shape> ChooseShapes(const Frame& /*frame*/) { return {}; }

  // These two only queue work on the device, and queue the same work each time, so that a GPU can
  // record them once and replay that.
  virtual void Forward(const Frame& frame) = 0;
  virtual void Backward(const Frame& /*frame*/) {}

  // Writes the tops of the last Forward again, and changes nothing else.
  virtual void Recompute(const Frame& frame) { Forward(frame); }

  // The message for a fault that one of its kernels reported.
  virtual std::string Explain(const Frame& /*frame*/, const Fault& fault) const {
    return Text("cannot use the value ", fault.value, " at index ", fault.index);
  }

  // For `crema time`: the kernels chosen, and the multiply-adds of a direct forward pass.
  virtual std::string method() const { return ""; }
  virtual int64_t multiply_adds() const { return 0; }
};

}  // namespace crema
