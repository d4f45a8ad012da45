#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "compat/nets/blob_names.h"
#include "compat/nets/run_record.h"

namespace caffe::detail {

// Decides which of a net's blobs its plans write, so that a program pays only for those that it
// uses, and yet reads in any what Caffe would have left there.
//
// A blob is hidden until the program touches it. Its values are then worked out from the records
// of the last runs. It is exposed for good if the touch lasts, or comes after a second run too.
//
// The plans are for inference until the first backward run, and are then fused for training. That
// allows one backward run over the layers of the last forward run, with nothing changed between the
// two. After any other, every value is exposed, and each layer is a plan of its own.
class Exposure {
 public:
  // All three must outlive it.
  Exposure(crema::Net& net, const BlobNames& names,
           const std::vector<std::shared_ptr<BlobState>>& weights, bool has_gradients);

  // Held while the net runs.
  std::recursive_mutex& mutex() { return mutex_; }

  // From the next run on. It also gives the value a blob, which holds its last values if it is
  // shown.
  void Expose(int value);
  void ExposeAll();
  bool IsExposed(const BlobName& name) const { return model().graph.values[name.shown()].exposed; }

  // If the run `is_a_step`, a backward run follows at once.
  void BeforeForward(crema::LayerRange layers, bool is_a_step);
  void AfterForward();
  void AfterFailure();
  bool is_running() const { return is_running_; }
  void BeforeBackward(crema::LayerRange layers);
  void AfterBackward();

 private:
  struct Status {
    bool is_wanted = false;  // For good.
    bool is_revealed =
        false;  // Its blob holds what the last runs gave it, or what was written since.
    int runs_touched = 0;
    uint64_t last_touch = 0;  // A count of runs.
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
  bool exposes_all_ = false;  // If so, there are no records.
  bool is_running_ = false, is_a_step_ = false, is_used_up_ = false;
  uint64_t runs_ = 0;
  int reveals_ = 0;  // Since the last run.
  // The last forward run, and the last that a backward run followed.
  std::optional<RunRecord> forward_, backward_;
  uint64_t weights_version_ = 0;    // After the last forward run.
  std::vector<BlobCopies> copies_;  // For each value.
};

}  // namespace caffe::detail
