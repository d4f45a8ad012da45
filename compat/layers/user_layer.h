#pragma once

#include <optional>

#include "caffe/blob.hpp"
#include "compat/layers/layer_on_blobs.h"
#include "graph/layer.h"
#include "ops/host_batch.h"

namespace caffe::detail {

// Runs a layer that was written for Caffe, in C++ or in Python, as one of crema's.
//
// Under Caffe's API the layer is attached, and works directly on the net's blobs. Otherwise it has
// blobs of its own, which are copied to and from the net's. The layer may shape its tops as it
// runs, so its forward function is called from ChooseShapes.
template <typename Dtype>
class UserLayer : public crema::SimpleLayer, public LayerOnBlobs {
 public:
  using Blobs = vector<shared_ptr<Blob<Dtype>>>;

  void Attach(const States& bottoms, const States& tops, const States& weights,
              std::function<void()> after_forward) const override;
  void UseWeights(const States& weights) const override;

  crema::Signature Infer(std::span<const crema::Shape> bottoms) const override;
  crema::Traits traits(std::span<const crema::Shape> bottoms) const override;
  vector<crema::Shape> ChooseShapes(const crema::Frame& f) const override;
  void Forward(const crema::Frame& f) const override;
  void Backward(const crema::Frame& f) const override;

 protected:
  // The layer's own blobs are on `device`.
  UserLayer(const crema::LayerConfig& config, std::shared_ptr<crema::Device> device);

  const Blobs& bottoms() const { return bottoms_; }
  const Blobs& tops() const { return tops_; }
  void AddNamelessTop() { tops_.push_back(NewBlob()); }

  // These call the user's code. CallSetUp returns the layer's weights, and CallForward also
  // reshapes.
  virtual Blobs CallSetUp() const = 0;
  virtual void CallReshape() const = 0;
  virtual void CallForward() const = 0;
  virtual void CallBackward(const vector<bool>& propagate_down,
                            const vector<bool>& are_learned) const = 0;

 private:
  shared_ptr<Blob<Dtype>> NewBlob() const;
  bool is_attached() const { return after_forward_ != nullptr; }
  bool IsInPlace(size_t bottom) const { return std::ranges::count(tops_, bottoms_[bottom]) > 0; }
  // Whether the layer works on a copy of this bottom. That is always so in place, where the layer
  // sees only the top's blob, and the net has another for the bottom.
  bool IsCopy(size_t bottom) const { return !is_attached() || IsInPlace(bottom); }

  void Call(const std::function<void()>& call) const;
  void CallWithWeights(const crema::Frame& f, const std::function<void()>& call) const;
  void SetUp() const;
  void ShapeBottoms(std::span<const crema::Shape> shapes) const;
  vector<crema::Shape> TopShapes() const;
  void Send(crema::Device& device, const Blob<Dtype>& from, bool is_diff, const crema::Tensor& like,
            crema::Destination to) const;
  void ExchangeWeights(const crema::Frame& f) const;

  std::shared_ptr<crema::Device> device_;
  Blobs bottoms_, tops_;
  mutable crema::HostBatch staged_;
  mutable std::function<void()> after_forward_;  // Null until the layer is attached.
  // The bottoms' shapes at the last reshape. This is empty until the first Infer sets the layer up,
  // because setting up needs those shapes.
  mutable std::optional<vector<crema::Shape>> shaped_for_;
  mutable Blobs weights_;
  mutable vector<crema::WeightSpec> weight_specs_;
  mutable vector<vector<Dtype>> last_weights_;
};

}  // namespace caffe::detail
