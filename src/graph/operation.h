// The operands of a plan's step (Frame), and the code that does its work (Operation).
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
  std::vector<Tensor> workspaces;  // One for each entry of Operation::Workspaces.
  std::vector<Tensor> carried;     // State that lasts from one batch to the next. See Signature.

  // Whether Backward follows. Backward may read only the bottoms and tops that the traits name.
  bool backward = false;
  std::vector<Tensor> top_diffs;
  // An entry converts to false if that bottom needs no gradient.
  std::vector<Destination> bottom_diffs;
  // An entry is null if that weight needs no gradient. Backward accumulates into the others.
  std::vector<void*> weight_diffs;
  bool uses_side_stream = false;  // See Traits. If so, Backward must call Device::OnSideStream.
  bool keep_ties = false;         // For ConvolutionSpec.

  // Changes whenever this step's weights do. Packed copies are cached under it.
  uint64_t weights_version = 0;
  WeightCache* cache = nullptr;  // The layer's cache, which all plans of the model share.
  double factor = 1;             // See Layer::takes_stored_factor.
  RunHandle run;
  Ranks ranks;

  Destination weight_diff(size_t index) const { return {weight_diffs[index], true}; }
  CachedCopy Cached(const char* name) const { return {cache, weights_version, name}; }
  // Like Cached, but caches nothing for a weight that is being learned, which would change before
  // the copy could be used again.
  CachedCopy CachedIfFixed(size_t weight, const char* name) const {
    return weight_diffs[weight] ? CachedCopy{} : Cached(name);
  }

  static std::vector<Shape> ShapesOf(const std::vector<Tensor>& tensors) {
    std::vector<Shape> shapes;
    shapes.reserve(tensors.size());
    for (const Tensor& tensor : tensors) shapes.push_back(tensor.shape);
    return shapes;
  }

  // Returns the tops' shapes, with each first axis set to `rows`.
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

  // Returns a dense workspace with the shape and the format of `tensor`.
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

  // Does the host's work before forward run number `run`, such as uploading a batch.
  virtual void Stage(const Frame& /*frame*/, uint64_t /*run*/) {}

  // Returns the tops' shapes. With Traits::chooses_shapes, it is called before each Forward, and
  // may wait for the device.
  virtual std::vector<Shape> ChooseShapes(const Frame& /*frame*/) { return {}; }

  // Forward and Backward only queue work on the device, and queue the same work each time, so that
  // a GPU can record them once and replay the recording.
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

  // Chooses kernels. The frame's shapes, formats and strides are final, and so is which diffs are
  // needed, but its addresses are not. The descriptor outlives the operation.
  virtual std::unique_ptr<Operation> Prepare(const Frame& frame) const = 0;
};

}  // namespace crema
