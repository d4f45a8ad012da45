#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/layer_registry.h"

namespace crema {

// Where a data layer's batches come from: files, a database or a program's arrays. Unlike a layer,
// it changes as it is read. It belongs to the model, so it outlives every plan.
class DataSource {
 public:
  virtual ~DataSource() = default;

  // Of a whole batch's tops.
  virtual std::vector<Shape> shapes() const = 0;

  // How many records an epoch has, or 0 if it has no epochs.
  virtual int64_t CountRecords() { return 0; }
  // From now on, the batch that passes the last of those records is cut short.
  virtual void EndAfterOneEpoch() {}
  // Whether a batch may differ in shape from the last, and the shapes of the one that is staged.
  virtual bool varies() const { return false; }
  virtual std::vector<Shape> StagedShapes(const Frame& /*frame*/) const { return shapes(); }

  // Copies the caller's data, and returns true, if it is a source that reads from memory.
  virtual bool TakeArrays(std::span<const float> /*samples*/, std::span<const float> /*labels*/) {
    return false;
  }

  // Called whenever a plan is about to use it.
  virtual void Open(const Frame& /*frame*/) {}
  // Does the host's work for batch number `run`.
  virtual void Stage(const Frame& frame, uint64_t run) = 0;
  // Queues the work that puts the staged batch in the tops, which is the same for every batch.
  virtual void Deliver(const Frame& frame) = 0;
};

// The layer whose tops are the batches of `source`.
std::unique_ptr<Layer> MakeSourceLayer(std::unique_ptr<DataSource> source);

template <class Source>
void AddSource(LayerRegistry& registry, const std::string& type) {
  registry.Add(type, [](const LayerConfig& config) {
    return MakeSourceLayer(std::make_unique<Source>(config));
  });
}

}  // namespace crema
