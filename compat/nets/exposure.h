#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "compat/nets/blob_names.h"
#include "compat/nets/run_record.h"

namespace caffe::detail {

// Decides which of a net's blobs its plans must write. A program pays only for the blobs that it
// uses, and yet finds in any blob what Caffe would have left there.
//
// A blob is hidden until the program touches it. It is then revealed, which means that its values
// are recomputed by replaying the last runs. It is exposed for good if the program may keep a
// pointer to it, or touches it again after another run.
//
// The plans are made for inference until the first backward run, and from then on are fused for
// training. Such plans allow one backward run, over the layers of the last forward run, with
// nothing changed in between. Any other backward run exposes every value, and makes each layer a
// plan of its own.
class Exposure {
 public:
  // `net`, `names` and `weights` must outlive this object.
  Exposure(crema::Net& net, const BlobNames& names,
           const std::vector<std::shared_ptr<BlobState>>& weights, bool has_gradients);

  // Held while the net runs.
  std::recursive_mutex& mutex() { return mutex_; }

  // Makes the plans write this value from the next run on, and gives it a blob. If the value is the
  // one that its name shows, the blob holds the last run's result at once.
  void Expose(int value);
  void ExposeAll();
  bool IsExposed(const BlobName& name) const { return model().graph.values[name.shown()].exposed; }

  // `is_a_step` means that the run is part of a solver's step, so a backward run follows at once.
  void BeforeForward(crema::LayerRange layers, bool is_a_step);
  void AfterForward();
  void AfterFailure();
  bool is_running() const { return is_running_; }
  void BeforeBackward(crema::LayerRange layers);
  void AfterBackward();

 private:
  struct Status {
    bool is_wanted = false;  // Whether the blob is to be exposed for good.
    // Whether the blob holds what the last runs gave it, or what was written since.
    bool is_revealed = false;
    int runs_touched = 0;
    uint64_t last_touch = 0;  // The value of runs_ at the last touch.
  };

  const crema::Model& model() const { return net_.model(); }
  bool IsVirtual(int name) const;
  void Touch(int name, BlobState::Touch touch);
  void Want(int name);
  void Reveal(const std::vector<int>& names);
  void RevealAll();
  void RevealTouchedInRun();
  void ExposeWanted();
  void ExposeEnds(crema::LayerRange layers);
  void Replan(bool keeps_all);
  bool IsAsRecorded(crema::LayerRange layers) const;
  void Rehearse(crema::LayerRange layers);
  RunRecord::Values CopyExposed(bool diffs, bool only_entering);

  crema::Net& net_;
  const BlobNames& names_;
  const std::vector<std::shared_ptr<BlobState>>& weights_;
  bool has_gradients_;
  std::recursive_mutex mutex_;
  std::vector<Status> statuses_;
  bool exposes_all_ = false;  // If true, no runs are recorded.
  // is_used_up_ means that a backward run has followed the last forward run.
  bool is_running_ = false, is_a_step_ = false, is_used_up_ = false;
  uint64_t runs_ = 0;
  int reveals_ = 0;  // The touches since the last run that needed a replay.
  // The records of the last forward run, and of the last one that a backward run followed.
  std::optional<RunRecord> forward_, backward_;
  uint64_t weights_version_ = 0;    // After the last forward run.
  std::vector<BlobCopies> copies_;  // For each value.
};

}  // namespace caffe::detail
