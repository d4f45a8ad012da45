#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compat/blob_state.h"
#include "io/proto/definitions.h"
#include "runtime/weights/weights_file.h"

namespace caffe::detail {

crema::NetDefinition InState(crema::NetDefinition definition, int phase, int level,
                             const std::vector<std::string>& stages);

// A crema::Net as Caffe shows it, with one blob for each name.
//
// In crema an in-place layer makes a new value, but in Caffe it overwrites the old. The blob that
// the program sees is that of a name's last value. Where a run begins or ends at an earlier one,
// the data or the diff is copied between the two.
class NamedNet {
 public:
  struct Name {
    std::string text;
    std::vector<int> values;  // In the order they are made.
    std::shared_ptr<BlobState> state;
  };

  // A net that `only_tests` has gradients only under force_backward; any other has if it has a
  // loss.
  NamedNet(const crema::NetDefinition& definition, const crema::Context& context,
           bool only_tests = false);

  const crema::NetDefinition& definition() const { return definition_; }
  const std::shared_ptr<crema::Net>& net() const { return net_; }
  const crema::Model& model() const { return net_->model(); }
  const std::vector<Name>& names() const { return names_; }
  int NameOf(int value) const { return name_of_[value]; }  // -1 for a loss that has none.
  const std::vector<std::shared_ptr<BlobState>>& weights() const { return weights_; }

  // What comes before and after those layers run, by whatever means.
  void BeforeForward(crema::LayerRange layers);
  void AfterForward(crema::LayerRange layers);
  void AfterBackward(crema::LayerRange layers);

  void Backward(crema::LayerRange layers);
  void Reshape();

  // Warns of the layers that find no weights.
  void Load(crema::StoredWeights weights);
  // Throws if a weight blob was reshaped.
  void NoticeWeights();
  void ShareWeightsWith(NamedNet& other);

 private:
  crema::Blob& BlobOf(int value) const { return *model().blobs[value]; }
  bool IsInput(int value) const { return model().graph.nodes[writer_[value]].traits.is_reshapable; }
  // The name's value once that layer has run, or -1.
  int ValueAfter(const Name& name, int layer) const;
  void Bring(int from, int to);

  crema::NetDefinition definition_;
  bool has_gradients_;
  std::shared_ptr<crema::Net> net_;
  std::vector<Name> names_;
  std::vector<int> name_of_, writer_, reader_;  // For each value. The last two are layers.
  std::vector<std::shared_ptr<BlobState>> weights_;
  std::vector<crema::Shape> weight_shapes_;
};

}  // namespace caffe::detail
