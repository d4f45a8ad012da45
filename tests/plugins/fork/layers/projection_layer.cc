#include "caffe/filler.hpp"
#include "caffe/layer.hpp"

namespace caffe {

// A layer with weights and a filler: y = x·wᵀ/2. Its second blob counts the forward runs, and it
// keeps the solver from learning that.
template <typename Dtype>
class ProjectionLayer : public Layer<Dtype> {
 public:
  using Blobs = vector<Blob<Dtype>*>;

  explicit ProjectionLayer(const LayerParameter& param) : Layer<Dtype>(param) {}
  const char* type() const override { return "Projection"; }
  int ExactNumBottomBlobs() const override { return 1; }

  void LayerSetUp(const Blobs& bottom, const Blobs& /*top*/) override {
    const InnerProductParameter& settings = this->layer_param_.inner_product_param();
    outputs_ = settings.num_output();
    inputs_ = bottom[0]->count(1);
    this->blobs_.resize(2);
    this->blobs_[0].reset(new Blob<Dtype>(vector<int>{outputs_, inputs_}));
    this->blobs_[1].reset(new Blob<Dtype>(vector<int>{1}));
    const shared_ptr<Filler<Dtype>> filler(GetFiller<Dtype>(settings.weight_filler()));
    filler->Fill(this->blobs_[0].get());
    while (this->layer_param_.param_size() < 2) this->layer_param_.add_param();
    this->layer_param_.mutable_param(1)->set_lr_mult(0);
  }

  void Reshape(const Blobs& bottom, const Blobs& top) override {
    top[0]->Reshape(vector<int>{bottom[0]->num(), outputs_});
  }

 protected:
  void Forward_cpu(const Blobs& bottom, const Blobs& top) override {
    caffe_cpu_gemm<Dtype>(CblasNoTrans, CblasTrans, top[0]->num(), outputs_, inputs_, 0.5,
                          bottom[0]->cpu_data(), this->blobs_[0]->cpu_data(), 0,
                          top[0]->mutable_cpu_data());
    if (this->phase_ == TRAIN) ++this->blobs_[1]->mutable_cpu_data()[0];
  }

  void Backward_cpu(const Blobs& top, const vector<bool>& propagate_down,
                    const Blobs& bottom) override {
    if (this->param_propagate_down_[0]) {
      caffe_cpu_gemm<Dtype>(CblasTrans, CblasNoTrans, outputs_, inputs_, top[0]->num(), 0.5,
                            top[0]->cpu_diff(), bottom[0]->cpu_data(), 1,
                            this->blobs_[0]->mutable_cpu_diff());
    }
    for (int n = 0; n < top[0]->num() && propagate_down[0]; ++n) {
      caffe_cpu_gemv<Dtype>(CblasTrans, outputs_, inputs_, 0.5, this->blobs_[0]->cpu_data(),
                            top[0]->cpu_diff() + top[0]->offset(n), 0,
                            bottom[0]->mutable_cpu_diff() + bottom[0]->offset(n));
    }
  }

  int outputs_ = 0, inputs_ = 0;
};

INSTANTIATE_CLASS(ProjectionLayer);
REGISTER_LAYER_CLASS(Projection);

}  // namespace caffe
