#pragma once

#include <map>
#include <memory>
#include <vector>

#include "compat/blob_state.h"
#include "runtime/plan_sequence.h"

namespace caffe::detail {

// Whether a layer's work can be done again unseen. The others' blobs are always exposed.
bool IsRepeatable(const crema::Model& model, int layer);

// All that it takes to do a run again, whatever the program has changed since.
struct RunRecord {
  using Values = std::map<int, std::shared_ptr<const crema::Blob>>;

  crema::LayerRange layers;
  uint64_t run = 0;
  std::vector<std::shared_ptr<const PastWeights>> weights;
  // Of the exposed values. A weight or a value that the record lacks is taken as it stands.
  Values data, diffs;
  bool has_backward = false;

  // Does it again with these plans of this model. They write the values that `writes` marks, and
  // nothing else that the program can see.
  void Replay(crema::Model& model, crema::PlanSequence& plans,
              const std::vector<bool>& writes) const;
};

}  // namespace caffe::detail
