#include <cfloat>

#include "caffe/layers/loss_layer.hpp"
#include "caffe/layers/softmax_layer.hpp"

namespace caffe {

// A loss with an inner Softmax: the cross entropy with labels that give a tenth to all classes
// alike. Its type does not end in "Loss", and it keeps its gradient in the bottom's diff between
// the runs.
template <typename Dtype>
class SmoothedEntropyLayer : public LossLayer<Dtype> {
 public:
  using Blobs = vector<Blob<Dtype>*>;

  explicit SmoothedEntropyLayer(const LayerParameter& param) : LossLayer<Dtype>(param) {}
  const char* type() const override { return "SmoothedEntropy"; }

  void LayerSetUp(const Blobs& bottom, const Blobs& top) override {
    LossLayer<Dtype>::LayerSetUp(bottom, top);
    softmax_.reset(new SoftmaxLayer<Dtype>(this->layer_param_));
    softmax_->SetUp({bottom[0]}, {&probabilities_});
  }

 protected:
  void Forward_cpu(const Blobs& bottom, const Blobs& top) override {
    softmax_->Forward({bottom[0]}, {&probabilities_});
    const int classes = bottom[0]->channels();
    Dtype loss = 0;
    for (int i = 0; i < probabilities_.count(); ++i) {
      const int label = static_cast<int>(bottom[1]->cpu_data()[i / classes]);
      CHECK_LT(label, classes) << "a label is too large";
      const Dtype target = 0.9 * (label == i % classes) + 0.1 / classes,
                  given = probabilities_.cpu_data()[i];
      loss -= target * std::log(std::max(given, Dtype(FLT_MIN)));
      bottom[0]->mutable_cpu_diff()[i] = given - target;
    }
    top[0]->mutable_cpu_data()[0] = loss / bottom[0]->num();
  }

  void Backward_cpu(const Blobs& top, const vector<bool>& propagate_down,
                    const Blobs& bottom) override {
    if (propagate_down[1]) LOG(FATAL) << "the labels have no gradient";
    if (propagate_down[0]) bottom[0]->scale_diff(top[0]->cpu_diff()[0] / bottom[0]->num());
  }

  shared_ptr<Layer<Dtype>> softmax_;
  Blob<Dtype> probabilities_;
};

INSTANTIATE_CLASS(SmoothedEntropyLayer);
REGISTER_LAYER_CLASS(SmoothedEntropy);

}  // namespace caffe
