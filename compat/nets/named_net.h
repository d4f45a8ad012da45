#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compat/layers/layer_on_blobs.h"
#include "compat/nets/exposure.h"
#include "io/proto/definitions.h"
#include "runtime/weights/weights_file.h"

namespace caffe::detail {

crema::NetDefinition InState(crema::NetDefinition definition, int phase, int level,
                             const std::vector<std::string>& stages);

// A crema::Net as Caffe shows it, with one blob for each name. It keeps Caffe's rules:
//  - A blob is lasting memory with a shape, and whoever writes or reshapes it last wins.
//  - A forward run shapes and runs the layers of its range, from the blobs as they stand.
//  - A backward run reads the data and the diffs as they stand. A loss's weight is its diff.
//  - A user's layer works on the net's own blobs.
//
// Where a run begins or ends at one of a name's earlier values, the data or the diff is copied
// between that and the one that is shown.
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
  // To be held from before a run until after it.
  std::unique_lock<std::recursive_mutex> Lock() { return std::unique_lock(exposure_.mutex()); }

  // What comes before and after those layers run, by whatever means. A solver's step is a forward
  // run, a backward run and an update.
  void BeforeForward(crema::LayerRange layers, bool is_a_step);
  void AfterForward(crema::LayerRange layers);
  void AfterBackward(crema::LayerRange layers);
  void AfterFailure() { exposure_.AfterFailure(); }
  bool is_running() const { return exposure_.is_running(); }

  // Gives every value a blob, even the earlier ones of a name.
  void ExposeAll();
  void Backward(crema::LayerRange layers);
  void Reshape();

  // Warns of the layers that find no weights.
  void Load(const crema::StoredWeights& weights);
  // Throws if a weight blob was reshaped.
  void NoticeWeights();
  // Around anything else that writes the weights.
  void BeforeWritingWeights();
  void PublishWeights();
  void ShareWeightsWith(NamedNet& other);
  // For a test net whose blobs a solver gives the memory of the weights' moving average, or that of
  // the training net's weights until the first step. Either may then change unannounced.
  void FollowAverageOf(const NamedNet& training) { averaged_weights_ = training.weights_; }

 private:
  crema::Blob& BlobOf(int value) const { return *model().blobs[value]; }
  bool IsInput(int value) const {
    return model().graph.nodes[names_.writer[value]].traits.is_input;
  }
  // The Split layer that makes the value, if one does.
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
