#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compat/layers/layer_on_blobs.h"
#include "compat/nets/exposure.h"
#include "io/proto/definitions.h"
#include "runtime/weights/weights_file.h"

namespace caffe::detail {

// Returns the definition with its state set to this phase and level, and with these stages added.
crema::NetDefinition InState(crema::NetDefinition definition, int phase, int level,
                             const std::vector<std::string>& stages);

// A crema::Net as Caffe shows it, with one blob for each name. It keeps Caffe's rules:
//  - A blob is persistent memory with a shape, and whoever writes or reshapes it last wins.
//  - A forward run shapes and runs the layers of its range, from the blobs as they stand.
//  - A backward run reads the data and the diffs as they stand. A loss's weight is its diff.
//  - A user's layer works on the net's own blobs.
//
// In-place layers give one name several values, and the program sees only the last. If a run begins
// or ends at an earlier one, the data or the diff is copied between the two.
class NamedNet {
 public:
  NamedNet(const crema::NetDefinition& definition, const crema::Context& context);
  NamedNet(const NamedNet&) = delete;
  NamedNet& operator=(const NamedNet&) = delete;

  const crema::NetDefinition& definition() const { return definition_; }
  const std::shared_ptr<crema::Net>& net() const { return net_; }
  const crema::Model& model() const { return net_->model(); }
  const std::vector<BlobName>& names() const { return names_.all; }
  int NameOf(int value) const { return names_.name_of[value]; }  // -1 for a loss that has none.
  const std::vector<std::shared_ptr<BlobState>>& weights() const { return weights_; }
  // The caller must hold this lock from before a run until after it.
  std::unique_lock<std::recursive_mutex> Lock() { return std::unique_lock(exposure_.mutex()); }

  // These must be called around every run of those layers, whoever runs them. `is_a_step` marks a
  // solver's step, which is a forward run, a backward run and an update.
  void BeforeForward(crema::LayerRange layers, bool is_a_step);
  void AfterForward(crema::LayerRange layers);
  void AfterBackward(crema::LayerRange layers);
  void AfterFailure() { exposure_.AfterFailure(); }
  bool is_running() const { return exposure_.is_running(); }

  // Gives every value a blob, even those that an in-place layer replaces.
  void ExposeAll();
  void Backward(crema::LayerRange layers);
  void Reshape();

  // Loads the weights, and warns of each layer that finds none.
  void Load(const crema::StoredWeights& weights);
  // Detects the program's writes to the weights. Throws if a weight blob was reshaped.
  void NoticeWeights();
  // Any other code that writes the weights calls the first of these before, and the second after.
  void BeforeWritingWeights();
  void PublishWeights();
  void ShareWeightsWith(NamedNet& other);
  // For a test net of a solver that keeps a moving average of the weights. The net's weights use
  // the average's memory, or the training net's until the first step. Either may change
  // unannounced.
  void FollowAverageOf(const NamedNet& training) { averaged_weights_ = training.weights_; }

 private:
  crema::Blob& BlobOf(int value) const { return *model().blobs[value]; }
  bool IsInput(int value) const {
    return model().graph.nodes[names_.writer[value]].traits.is_input;
  }
  // Returns the Split layer that writes the value, or null if another kind of layer does.
  const crema::Node* SplitOf(int value) const;
  void Bring(int from, int to);
  void AttachUsersLayers();
  LayerOnBlobs::States WeightsOf(const crema::Node& node) const;
  void ShareWithSplit(int value);

  crema::NetDefinition definition_;
  bool has_gradients_;
  std::shared_ptr<crema::Net> net_;
  BlobNames names_;
  std::vector<std::shared_ptr<BlobState>> weights_;
  std::vector<std::shared_ptr<BlobState>> averaged_weights_;  // See FollowAverageOf.
  std::vector<crema::Shape> weight_shapes_;
  Exposure exposure_;
};

}  // namespace caffe::detail
