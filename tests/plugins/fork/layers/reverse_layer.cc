#include "caffe/layer.hpp"

namespace caffe {

// A layer that moves nothing, since its blobs share their memory. Its type is also one of crema's,
// though not of Caffe's.
template <typename Dtype>
class ReverseLayer : public Layer<Dtype> {
 public:
  using Blobs = vector<Blob<Dtype>*>;

  explicit ReverseLayer(const LayerParameter& param) : Layer<Dtype>(param) {}
  const char* type() const override { return "Reverse"; }

  // It reverses the order of the axes after the first, in the shape alone.
  void Reshape(const Blobs& bottom, const Blobs& top) override {
    vector<int> shape = bottom[0]->shape();
    std::reverse(shape.begin() + 1, shape.end());
    top[0]->Reshape(shape);
    top[0]->ShareData(*bottom[0]);
    top[0]->ShareDiff(*bottom[0]);
  }

 protected:
  void Forward_cpu(const Blobs& /*bottom*/, const Blobs& /*top*/) override {}
  void Backward_cpu(const Blobs& /*top*/, const vector<bool>& /*propagate_down*/,
                    const Blobs& /*bottom*/) override {}
};

INSTANTIATE_CLASS(ReverseLayer);
REGISTER_LAYER_CLASS(Reverse);

}  // namespace caffe
