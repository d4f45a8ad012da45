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

  // Returns the tops' shapes for a full batch.
  virtual std::vector<Shape> shapes() const = 0;

  // How many records an epoch has, or 0 if it has no epochs.
  virtual int64_t CountRecords() { return 0; }
  // Makes the batch that reaches the epoch's last record end there, even if it is then short.
  virtual void EndAfterOneEpoch() {}
  // varies says whether batches may differ in shape. StagedShapes gives those of the staged batch.
  virtual bool varies() const { return false; }
  virtual std::vector<Shape> StagedShapes(const Frame& /*frame*/) const { return shapes(); }

  // A source that reads from memory copies the caller's data, and returns true.
  virtual bool TakeArrays(std::span<const float> /*samples*/, std::span<const float> /*labels*/) {
    return false;
  }

  // Called whenever a plan is about to use this source.
  virtual void Open(const Frame& /*frame*/) {}
  // Does the host's work for batch number `run`.
  virtual void Stage(const Frame& frame, uint64_t run) = 0;
  // Queues the work that writes the staged batch to the tops. It is the same work for every batch.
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
