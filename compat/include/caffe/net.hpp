#pragma once

#include "caffe/layer.hpp"

// Net and Solver hold crema's message classes, which differ from those of a fork's schema.
#ifdef CREMA_CAFFE_HAS_FORKS_SCHEMA
#define CREMA_NEEDS_OWN_SCHEMA \
  __attribute__((error("build a program that makes nets without the fork's caffe.proto")))
#else
#define CREMA_NEEDS_OWN_SCHEMA
#endif

namespace caffe {
namespace detail {
class NamedNet;
}

// A net as Caffe presents it, with Split layers and a blob for each name. Dtype is float or double.
// Its Blob and Layer objects last as long as it does. Only one thread may use it at a time.
template <typename Dtype>
class Net {
 public:
  using Blobs = vector<Blob<Dtype>*>;

  CREMA_NEEDS_OWN_SCHEMA explicit Net(const NetParameter& param);
  CREMA_NEEDS_OWN_SCHEMA Net(const string& param_file, Phase phase, int level = 0,
                             const vector<string>* stages = nullptr);
  explicit Net(std::shared_ptr<detail::NamedNet> net);
  Net(const Net&) = delete;
  Net& operator=(const Net&) = delete;
  virtual ~Net() = default;
  // Replaces this net with a new one, which has new Blob and Layer objects, and no callbacks.
  void Init(const NetParameter& param) { *this = Net(param); }

  // These return the output blobs.
  const Blobs& Forward(Dtype* loss = nullptr);
  const Blobs& Forward(const Blobs& inputs, Dtype* loss = nullptr);
  const Blobs& ForwardPrefilled(Dtype* loss = nullptr) { return Forward(loss); }
  // These run the layers from `start` to `end`, both included, and return their loss.
  Dtype ForwardFromTo(int start, int end);
  Dtype ForwardFrom(int start) { return ForwardFromTo(start, last_layer()); }
  Dtype ForwardTo(int end) { return ForwardFromTo(0, end); }

  void Backward() { BackwardFromTo(last_layer(), 0); }
  void BackwardFromTo(int start, int end);
  void BackwardFrom(int start) { BackwardFromTo(start, 0); }
  void BackwardTo(int end) { BackwardFromTo(last_layer(), end); }
  Dtype ForwardBackward();

  // Makes every blob's shape follow the inputs'. Forward does that too.
  void Reshape();
  void ClearParamDiffs();
  void Update();
  // Does nothing, because layers that name the same weights share one blob from the start.
  void ShareWeights() {}
  // Logs the mean magnitude of each blob after each run.
  void set_debug_info(bool value) { debug_info_ = value; }

  // Layers are matched by name. A layer that finds no weights gives a warning, and it is an error
  // if no layer matches.
  void CopyTrainedLayersFrom(const string& file);
  void CopyTrainedLayersFrom(const NetParameter& param);
  void CopyTrainedLayersFromBinaryProto(const string& file) { CopyTrainedLayersFrom(file); }
  void CopyTrainedLayersFromHDF5(const string& file) { CopyTrainedLayersFrom(file); }
  void ShareTrainedLayersWith(const Net* other);
  void ToProto(NetParameter* param, bool write_diff = false) const;
  void ToHDF5(const string& file, bool write_diff = false) const;

  const string& name() const;
  Phase phase() const;

  const vector<string>& layer_names() const { return layer_names_; }
  const vector<shared_ptr<Layer<Dtype>>>& layers() const { return layers_; }
  bool has_layer(const string& name) const { return IndexOf(name, layer_names_) >= 0; }
  // This and blob_by_name return null, with a warning, for an unknown name.
  shared_ptr<Layer<Dtype>> layer_by_name(const string& name) const;

  const vector<string>& blob_names() const { return blob_names_; }
  const vector<shared_ptr<Blob<Dtype>>>& blobs() const { return blobs_; }
  const vector<Dtype>& blob_loss_weights() const { return blob_loss_weights_; }
  bool has_blob(const string& name) const { return IndexOf(name, blob_names_) >= 0; }
  shared_ptr<Blob<Dtype>> blob_by_name(const string& name) const;

  const vector<Blobs>& bottom_vecs() const { return bottom_vecs_; }
  const vector<Blobs>& top_vecs() const { return top_vecs_; }
  const vector<int>& bottom_ids(int layer) const { return bottom_ids_.at(layer); }
  const vector<int>& top_ids(int layer) const { return top_ids_.at(layer); }

  int num_inputs() const { return static_cast<int>(input_blobs_.size()); }
  int num_outputs() const { return static_cast<int>(output_blobs_.size()); }
  const Blobs& input_blobs() const { return input_blobs_; }
  const Blobs& output_blobs() const { return output_blobs_; }
  const vector<int>& input_blob_indices() const { return input_indices_; }
  const vector<int>& output_blob_indices() const { return output_indices_; }

  // params() has every layer's weight blobs. learnable_params() has each blob only once, however
  // many layers share it.
  const vector<shared_ptr<Blob<Dtype>>>& params() const { return params_; }
  const Blobs& learnable_params() const { return learnable_params_; }
  const vector<float>& params_lr() const { return params_lr_; }
  const vector<float>& params_weight_decay() const { return params_weight_decay_; }
  // Whether the prototxt gives each blob's lr_mult and decay_mult.
  const vector<bool>& has_params_lr() const { return has_params_lr_; }
  const vector<bool>& has_params_decay() const { return has_params_decay_; }
  // These three use the indices of params(). The owner of a shared blob is its first index, and the
  // entry at that first index is -1, as is that of an unshared blob.
  const vector<int>& param_owners() const { return param_owners_; }
  const vector<string>& param_display_names() const { return param_display_names_; }
  const map<string, int>& param_names_index() const { return param_names_index_; }

  const vector<bool>& layer_need_backward() const { return layer_need_backward_; }
  const vector<vector<bool>>& bottom_need_backward() const { return bottom_need_backward_; }

  // Keeps the layers that the net's state selects.
  static void FilterNet(const NetParameter& param, NetParameter* filtered);
  static bool StateMeetsRule(const NetState& state, const NetStateRule& rule,
                             const string& layer_name);

  // A callback is called around each layer, in a solver's runs too. A net that has one runs a layer
  // at a time, with nothing fused. The caller must keep the callback alive.
  class Callback {
   public:
    virtual ~Callback() = default;

   protected:
    virtual void run(int layer) = 0;

   private:
    friend class Net;
    // False if the net may skip this callback, and so need not run a layer at a time.
    virtual bool watches_layers() const { return true; }
  };
  void add_before_forward(Callback* callback) { before_forward_.push_back(callback); }
  void add_after_forward(Callback* callback) { after_forward_.push_back(callback); }
  void add_before_backward(Callback* callback) { before_backward_.push_back(callback); }
  void add_after_backward(Callback* callback) { after_backward_.push_back(callback); }
  const vector<Callback*>& before_forward() const { return before_forward_; }
  const vector<Callback*>& after_forward() const { return after_forward_; }
  const vector<Callback*>& before_backward() const { return before_backward_; }
  const vector<Callback*>& after_backward() const { return after_backward_; }

  // The rest is not Caffe's, and not for programs.
  const std::shared_ptr<detail::NamedNet>& named() const { return net_; }
  // Enter is called before the underlying crema::Net runs those layers, and Leave afterwards, to
  // update the blobs' shapes.
  void Enter(int start, int end, bool is_a_step = false);
  void Leave();
  // Whether a run must stop at each layer, to call a callback or to log.
  bool watches_layers() const {
    return debug_info_ || Watch(before_forward_) || Watch(after_forward_) ||
           Watch(before_backward_) || Watch(after_backward_);
  }

 private:
  Net& operator=(Net&&) noexcept = default;
  static bool Watch(const vector<Callback*>& callbacks);
  static void Call(const vector<Callback*>& callbacks, int layer);
  Dtype ForwardAtOnce(int start, int end);
  void NoteDeclarations();
  static int IndexOf(const string& name, const vector<string>& names) {
    const auto found = std::find(names.begin(), names.end(), name);
    return found == names.end() ? -1 : static_cast<int>(found - names.begin());
  }
  int last_layer() const { return static_cast<int>(layers_.size()) - 1; }
  void AddLayers();

  std::shared_ptr<detail::NamedNet> net_;

 protected:
  vector<string> layer_names_, blob_names_;
  vector<shared_ptr<Layer<Dtype>>> layers_;
  vector<shared_ptr<Blob<Dtype>>> blobs_, params_;
  vector<Dtype> blob_loss_weights_;
  vector<Blobs> bottom_vecs_, top_vecs_;
  vector<vector<int>> bottom_ids_, top_ids_;
  Blobs input_blobs_, output_blobs_, learnable_params_;
  vector<int> input_indices_, output_indices_;
  vector<float> params_lr_, params_weight_decay_;
  vector<bool> has_params_lr_, has_params_decay_, layer_need_backward_;
  vector<vector<bool>> bottom_need_backward_;
  vector<int> param_owners_;
  vector<string> param_display_names_;
  map<string, int> param_names_index_;
  bool debug_info_ = false;
  vector<Callback*> before_forward_, after_forward_, before_backward_, after_backward_;
};

}  // namespace caffe
