#include "caffe/layers/neuron_layer.hpp"

namespace caffe {

// A layer with a message of its own: y = ±factor·x + offset, with an offset for each channel. It
// may be in place.
template <typename Dtype>
class StretchLayer : public NeuronLayer<Dtype> {
 public:
  using Blobs = vector<Blob<Dtype>*>;

  explicit StretchLayer(const LayerParameter& param) : NeuronLayer<Dtype>(param) {}
  const char* type() const override { return "Stretch"; }

  void LayerSetUp(const Blobs& bottom, const Blobs& /*top*/) override {
    const StretchParameter& settings = this->layer_param_.stretch_param();
    CHECK_EQ(settings.offset_size(), bottom[0]->channels()) << "each channel needs an offset";
    factor_ =
        settings.sign() == StretchParameter_Sign_MINUS ? -settings.factor() : settings.factor();
    offsets_.assign(settings.offset().begin(), settings.offset().end());
  }

 protected:
  void Forward_cpu(const Blobs& bottom, const Blobs& top) override {
    Dtype* y = top[0]->mutable_cpu_data();
    caffe_cpu_scale(top[0]->count(), factor_, bottom[0]->cpu_data(), y);
    const int size = top[0]->count(2);
    for (int map = 0; map < top[0]->count(0, 2); ++map)
      caffe_add_scalar(size, offsets_[map % offsets_.size()], y + map * size);
  }

  void Backward_cpu(const Blobs& top, const vector<bool>& propagate_down,
                    const Blobs& bottom) override {
    if (propagate_down[0])
      caffe_cpu_scale(top[0]->count(), factor_, top[0]->cpu_diff(), bottom[0]->mutable_cpu_diff());
  }

  Dtype factor_ = 1;
  vector<Dtype> offsets_;
};

INSTANTIATE_CLASS(StretchLayer);
REGISTER_LAYER_CLASS(Stretch);

}  // namespace caffe
