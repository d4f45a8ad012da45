// Users' layers in a program, and built-in layers by themselves. tests/python/test_plugins.py has
// Caffe's own numbers.
#include <caffe/caffe.hpp>
#include <caffe/layers/batch_norm_layer.hpp>
#include <caffe/test/test_gradient_check_util.hpp>
#include <caffe/vision_layers.hpp>
#include <cstdlib>

#include <gtest/gtest-spi.h>

#include "io/proto/prototxt.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"
#include "tests/support/scratch_folder.h"

namespace caffe {

// An InnerProduct inside a layer, which shares its weights: as the same blobs, or through their
// memory.
template <typename Dtype>
class WrapperLayer : public Layer<Dtype> {
 public:
  using Blobs = vector<Blob<Dtype>*>;
  using Layer<Dtype>::Layer;

  void LayerSetUp(const Blobs& bottom, const Blobs& top) override {
    LayerParameter param = this->layer_param_;
    param.set_type("InnerProduct");
    inner_ = LayerRegistry<Dtype>::CreateLayer(param);
    inner_->SetUp(bottom, top);
    for (shared_ptr<Blob<Dtype>>& weights : inner_->blobs()) {
      this->blobs_.push_back(weights);
      if (param.name() == "same") continue;
      weights.reset(new Blob<Dtype>(weights->shape()));
      weights->ShareData(*this->blobs_.back());
      weights->ShareDiff(*this->blobs_.back());
    }
  }
  void Reshape(const Blobs& bottom, const Blobs& top) override { inner_->Reshape(bottom, top); }

  int runs = 0;

 protected:
  void Forward_cpu(const Blobs& bottom, const Blobs& top) override {
    ++runs;
    inner_->Forward(bottom, top);
  }
  void Backward_cpu(const Blobs& top, const vector<bool>& propagate_down,
                    const Blobs& bottom) override {
    inner_->Backward(top, propagate_down, bottom);
  }

  shared_ptr<Layer<Dtype>> inner_;
};
REGISTER_LAYER_CLASS(Wrapper);

// im2col, with the GPU's memory in GPU mode. Its gradient is too large by the layer's `power`.
template <typename Dtype>
class PatchesLayer : public Layer<Dtype> {
 public:
  using Blobs = vector<Blob<Dtype>*>;
  using Layer<Dtype>::Layer;

  void Reshape(const Blobs& bottom, const Blobs& top) override {
    top[0]->Reshape(1, bottom[0]->channels() * 6, 2, 4);
  }

 protected:
  void Forward_cpu(const Blobs& bottom, const Blobs& top) override {
    im2col_cpu(bottom[0]->cpu_data(), 2, 4, 4, 2, 3, 0, 1, 2, 1, top[0]->mutable_cpu_data());
  }
  void Forward_gpu(const Blobs& bottom, const Blobs& top) override {
    im2col_gpu(bottom[0]->gpu_data(), 2, 4, 4, 2, 3, 0, 1, 2, 1, top[0]->mutable_gpu_data());
  }
  void Backward_cpu(const Blobs& top, const vector<bool>&, const Blobs& bottom) override {
    col2im_cpu(top[0]->cpu_diff(), 2, 4, 4, 2, 3, 0, 1, 2, 1, bottom[0]->mutable_cpu_diff());
    bottom[0]->scale_diff(this->layer_param_.power_param().power());
  }
  void Backward_gpu(const Blobs& top, const vector<bool>&, const Blobs& bottom) override {
    col2im_gpu(top[0]->gpu_diff(), 2, 4, 4, 2, 3, 0, 1, 2, 1, bottom[0]->mutable_gpu_diff());
    bottom[0]->scale_diff(this->layer_param_.power_param().power());
  }
};
REGISTER_LAYER_CLASS(Patches);

}  // namespace caffe

namespace crema::testing {
namespace {

class CaffeLayers : public ::testing::Test {
 protected:
  using Blob = caffe::Blob<double>;

  CaffeLayers() {
    caffe::Caffe::set_mode(std::getenv("CREMA_TEST_GPU") ? caffe::Caffe::GPU : caffe::Caffe::CPU);
    caffe::Caffe::set_random_seed(1);
    x_ = std::make_unique<Blob>(1, 2, 4, 4);
    y_ = std::make_unique<Blob>();
    caffe::GaussianFiller<double>({}).Fill(x_.get());
  }

  template <class Message = caffe::LayerParameter>
  static Message Parsed(const std::string& text) {
    Message message;
    ParsePrototxt(text, "text", message);
    return message;
  }

  void CheckGradient(caffe::Layer<double>&& layer) {
    caffe::GradientChecker<double>(1e-4, 1e-6).CheckGradient(&layer, {x_.get()}, {y_.get()});
  }

  // The top, and the gradients of the bottom and the weights, of a net of x and that layer.
  Values RunInCaffesNet(const std::string& layer) {
    caffe::Caffe::set_random_seed(2);
    caffe::Net<double> net(
        Parsed<caffe::NetParameter>(kForceBackward + InputText("x", {1, 2, 4, 4}) + layer));
    for (const auto& weights : net.params()) Draw(*weights);
    net.blobs()[0]->CopyFrom(*x_);
    Blob& y = *net.Forward()[0];
    caffe::caffe_copy(y.count(), y.cpu_data(), y.mutable_cpu_diff());
    net.Backward();
    Values all(y.cpu_data(), y.cpu_data() + y.count());
    std::vector<Blob*> with_diffs = net.learnable_params();
    with_diffs.push_back(net.blobs()[0].get());
    for (const Blob* blob : with_diffs)
      all.insert(all.end(), blob->cpu_diff(), blob->cpu_diff() + blob->count());
    return all;
  }

  static void Draw(Blob& blob) {
    caffe::caffe_rng_gaussian(blob.count(), 0.0, 1.0, blob.mutable_cpu_data());
  }

  std::unique_ptr<Blob> x_, y_;
};

TEST_F(CaffeLayers, BuiltInOnesRunByThemselves) {
  const std::string filler = "num_output: 2 weight_filler { type: 'xavier' } ";
  const auto window = Parsed("convolution_param { kernel_size: 2 stride: 2 pad: 1 " + filler + "}");
  CheckGradient(caffe::ConvolutionLayer<double>(window));
  EXPECT_EQ(y_->shape_string(), "1 2 3 3 (18)");
  CheckGradient(caffe::DeconvolutionLayer<double>(window));
  EXPECT_EQ(y_->shape_string(), "1 2 6 6 (72)");
  CheckGradient(caffe::InnerProductLayer<double>(Parsed("inner_product_param {" + filler + "}")));
  CheckGradient(caffe::PoolingLayer<double>(Parsed("pooling_param { kernel_size: 3 }")));
  CheckGradient(caffe::SoftmaxLayer<double>({}));
  CheckGradient(caffe::DropoutLayer<double>({}));
  EXPECT_GT(std::count(y_->cpu_data(), y_->cpu_data() + y_->count(), 0), 0);
}

TEST_F(CaffeLayers, ABuiltInLossHasItsWeightInItsDiff) {
  Blob zeros(x_->shape());
  caffe::EuclideanLossLayer<double> layer(Parsed("loss_weight: 3"));
  layer.SetUp({x_.get(), &zeros}, {y_.get()});
  EXPECT_NEAR(layer.Forward({x_.get(), &zeros}, {y_.get()}), 1.5 * x_->sumsq_data(), 1e-9);
  layer.Backward({y_.get()}, {true, false}, {x_.get(), &zeros});
  EXPECT_NEAR(x_->cpu_diff()[5], 3 * x_->cpu_data()[5], 1e-9);
  EXPECT_EQ(zeros.asum_diff(), 0);
}

TEST_F(CaffeLayers, ABuiltInOneWorksInPlaceAndKeepsItsStatistics) {
  caffe::BatchNormLayer<double> layer({});
  layer.SetUp({x_.get()}, {x_.get()});
  layer.Forward({x_.get()}, {x_.get()});
  EXPECT_NEAR(x_->sumsq_data(), x_->count(), 1e-2);
  EXPECT_EQ(layer.blobs()[2]->cpu_data()[0], 1);
}

TEST_F(CaffeLayers, TheGradientCheckerFindsAWrongGradient) {
  caffe::PatchesLayer<double> right(Parsed(""));
  caffe::GradientChecker<double> checker(1e-4, 1e-6);
  checker.CheckGradientExhaustive(&right, {x_.get()}, {y_.get()});
  caffe::PatchesLayer<double> wrong(Parsed("power_param { power: 1.01 }"));
  EXPECT_NONFATAL_FAILURE(checker.CheckGradientSingle(&wrong, {x_.get()}, {y_.get()}, 0, 0, 1),
                          "value 0 of blob 0");
}

TEST_F(CaffeLayers, Im2colIsTheLayerOfThatName) {
  const std::string window = "convolution_param { kernel_size: [2, 3] pad: [0, 1] stride: [2, 1] }";
  EXPECT_TRUE(Close(RunInCaffesNet(LayerText("it", "Patches", "x", "y")),
                    RunInCaffesNet(LayerText("it", "Im2col", "x", "y", window))));
}

TEST_F(CaffeLayers, AnInnerLayerLearnsTheWeightsThatItShares) {
  const std::string settings = "inner_product_param { num_output: 3 }";
  const Values want = RunInCaffesNet(LayerText("it", "InnerProduct", "x", "y", settings));
  for (const char* name : {"same", "shared"})
    EXPECT_TRUE(Close(RunInCaffesNet(LayerText(name, "Wrapper", "x", "y", settings)), want));
}

TEST_F(CaffeLayers, ANetShowsTheUsersOwnObject) {
  const ScratchFolder folder;
  const std::string layer =
      LayerText("it", "Wrapper", "x", "y", "inner_product_param { num_output: 3 }");
  caffe::Net<float> net(folder.Write("net", InputText("x", {1, 2}) + layer), caffe::TEST);
  net.Forward();
  EXPECT_EQ(boost::dynamic_pointer_cast<caffe::WrapperLayer<float>>(net.layer_by_name("it"))->runs,
            1);
}

TEST_F(CaffeLayers, ANetsBuiltInLayerCanBeRunByTheProgram) {
  caffe::Net<double> net(Parsed<caffe::NetParameter>(InputText("x", {1, 2, 4, 4}) +
                                                     LayerText("it", "AbsVal", "x", "y")));
  net.layers()[1]->Forward({x_.get()}, net.top_vecs()[1]);
  EXPECT_DOUBLE_EQ(net.blobs()[1]->asum_data(), x_->asum_data());
}

}  // namespace
}  // namespace crema::testing
