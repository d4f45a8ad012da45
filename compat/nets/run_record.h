#pragma once

#include <map>
#include <memory>
#include <vector>

#include "compat/blob_state.h"
#include "runtime/plan_sequence.h"

namespace caffe::detail {

// Whether a layer can run again without the program noticing. Data layers, inputs and layers that
// run on the host cannot, so their blobs are always exposed.
bool IsRepeatable(const crema::Model& model, int layer);

// Everything that is needed to replay a run, whatever the program has changed since.
struct RunRecord {
  using Values = std::map<int, std::shared_ptr<const crema::Blob>>;

  crema::LayerRange layers;
  uint64_t run = 0;
  std::vector<std::shared_ptr<const PastWeights>> weights;
  // Copies of the exposed values' data and diffs. A replay uses the present contents of any weight
  // or value that the record lacks.
  Values data, diffs;
  bool has_backward = false;

  // Repeats the run with the given model and plans. It writes the values that `writes` marks, and
  // nothing else that the program can see.
  void Replay(crema::Model& model, crema::PlanSequence& plans,
              const std::vector<bool>& writes) const;
};

}  // namespace caffe::detail
