// What a step of a plan works on, and what does its work.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backend/device.h"
#include "backend/group.h"
#include "core/check.h"
#include "core/tensor.h"
#include "graph/run_state.h"

namespace crema {

// The operands of one step, in device memory. Bottoms and tops are in the formats that the layer's
// traits allow. They are dense and never overlap, unless the traits allow that too. Weights are in
// Caffe's order and of the Real type.
struct Frame {
  Device& device;
  std::vector<Tensor> bottoms, tops, weights;
  std::vector<Tensor> workspaces;  // Those that the operation asked for.
  std::vector<Tensor> carried;     // What lasts from one batch to the next. See Signature.

  // Whether Backward follows. It may read only the bottoms and tops that the traits name.
  bool backward = false;
  std::vector<Tensor> top_diffs;
  // False where not needed.
  std::vector<Destination> bottom_diffs;
  // Null where not needed. They are added to.
  std::vector<void*> weight_diffs;
  bool uses_side_stream = false;  // See Traits. If so, Backward must call Device::OnSideStream.
  bool keep_ties = false;         // For ConvolutionSpec.

  // Changes whenever this step's weights do. Packed copies are cached under it.
  uint64_t weights_version = 0;
  WeightCache* cache = nullptr;  // The layer's, which all plans of the model share.
  double factor = 1;             // See Layer::takes_stored_factor.
  RunHandle run;
  Ranks ranks;

  Destination weight_diff(size_t index) const { return {weight_diffs[index], true}; }
  CachedCopy Cached(const char* name) const { return {cache, weights_version, name}; }
  // Weights that are being learned change before a copy could be used in a second run.
  CachedCopy CachedIfFixed(size_t weight, const char* name) const {
    return weight_diffs[weight] ? CachedCopy{} : Cached(name);
  }

  static std::vector<Shape> ShapesOf(const std::vector<Tensor>& tensors) {
    std::vector<Shape> shapes;
    shapes.reserve(tensors.size());
    for (const Tensor& tensor : tensors) shapes.push_back(tensor.shape);
    return shapes;
  }

  // The tops' shapes, with that many entries in their first axes.
  std::vector<Shape> TopsWithRows(int64_t rows) const {
    std::vector<Shape> shapes = ShapesOf(tops);
    for (Shape& shape : shapes) shape = shape.With(0, rows);
    return shapes;
  }
};

// Memory that a step needs beside its operands. The plan places it in the arena, so it holds its
// values only for its lifetime.
struct Workspace {
  enum Lifetime { kForward, kForwardAndBackward, kBackward };

  // Dense, with the shape and the format of `tensor`.
  static Workspace Like(const Tensor& tensor, Lifetime lifetime = kForwardAndBackward) {
    return {tensor.shape, tensor.dtype, lifetime, tensor.layout};
  }

  Shape shape;
  DType dtype;
  Lifetime lifetime = kForwardAndBackward;
  Layout layout = Layout::kNchw;
};

// The work of one step, prepared for one set of shapes. It belongs to a plan.
class Operation {
 public:
  virtual ~Operation() = default;

  virtual std::vector<Workspace> Workspaces(const Frame& /*frame*/) const { return {}; }

  // Host work before forward run number `run`, such as sending a batch.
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

  // For `crema time`: the kernels chosen, and the multiply-adds of a direct forward run.
  virtual std::string method() const { return ""; }
  virtual int64_t multiply_adds() const { return 0; }
};

// What a node of a graph does: a layer, a fused chain of layers, or a change of format. It never
// changes, so any number of plans can prepare it.
class OperationDescriptor {
 public:
  virtual ~OperationDescriptor() = default;

  // Chooses kernels. Only the frame's shapes, formats and strides, and which diffs are needed, are
  // final yet. The descriptor outlives the operation.
  virtual std::unique_ptr<Operation> Prepare(const Frame& frame) const = 0;
};

}  // namespace crema
