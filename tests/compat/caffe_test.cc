// What only C++ can do with Caffe's API. tests/python/test_pycaffe.py has Caffe's own numbers.
#include <caffe/caffe.hpp>
#include <caffe/layers/memory_data_layer.hpp>
#include <cstdlib>

#include "tests/support/expect.h"
#include "tests/support/nets.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

template <class Dtype>
Values DataIn(const caffe::Blob<Dtype>& blob) {
  return {blob.cpu_data(), blob.cpu_data() + blob.count()};
}

class CaffeApi : public ::testing::Test {
 protected:
  CaffeApi() { caffe::Caffe::set_mode(on_gpu_ ? caffe::Caffe::GPU : caffe::Caffe::CPU); }

  // y = relu(2·x + 1), in each of 16 channels.
  const std::string text_ = InputText("x", {1, 1, 1, 2}) +
                            LayerText("conv", "Convolution", "x", "y",
                                      "convolution_param { num_output: 16 kernel_size: 1 "
                                      "weight_filler { value: 2 } bias_filler { value: 1 } }") +
                            LayerText("relu", "ReLU", "y", "y");
  const ScratchFolder folder_;
  const std::string model_ = folder_.Write("net", text_);
  const bool on_gpu_ = std::getenv("CREMA_TEST_GPU") != nullptr;
};

TEST_F(CaffeApi, KeptPointersSeeReshapesAndWriteWeights) {
  caffe::Net<float> net(model_, caffe::TEST);
  const boost::shared_ptr<caffe::Blob<float>> x = net.blobs()[0], y = net.blob_by_name("y");
  float* weights = net.layers()[1]->blobs()[0]->mutable_cpu_data();
  x->Reshape(2, 1, 3, 4);
  net.Reshape();
  EXPECT_EQ(y->shape_string(), "2 16 3 4 (384)");
  for (const float weight : {2.0f, 5.0f, -1.0f}) {
    weights[3] = weight;
    caffe::caffe_set(x->count(), 3.0f, x->mutable_cpu_data());
    EXPECT_EQ(net.ForwardPrefilled()[0], y.get());
    EXPECT_EQ(y->data_at(1, 3, 2, 3), std::max(3 * weight + 1, 0.0f));
  }
  net.ForwardTo(1);
  EXPECT_EQ(y->data_at(0, 3, 0, 0), -2);
  EXPECT_EQ(net.blob_by_name("z"), nullptr);
}

TEST_F(CaffeApi, BlobsUseTheCallersMemory) {
  caffe::Net<double> net(model_, caffe::TEST);
  std::vector<double> input = {1, 2}, weights(16, 10);
  net.input_blobs()[0]->set_cpu_data(input.data());
  EXPECT_EQ(net.Forward()[0]->data_at(0, 0, 0, 1), 5);
  net.params()[0]->set_cpu_data(weights.data());
  EXPECT_EQ(net.Forward()[0]->data_at(0, 0, 0, 1), 21);
  weights[0] = 20;
  EXPECT_EQ(net.Forward()[0]->data_at(0, 0, 0, 1), 41);
}

TEST_F(CaffeApi, GpuPointersAreOnlyForNetsThere) {
  caffe::Net<float> net(model_, caffe::TEST);
  if (!on_gpu_) {
    EXPECT_TRUE(Contains(ErrorOf([&] { net.blobs()[0]->gpu_data(); }), "this blob is on the CPU"));
    return;
  }
  std::array<float, 2> values = {4, -3};
  caffe::caffe_copy(2, values.data(), net.input_blobs()[0]->mutable_gpu_data());
  caffe::caffe_copy(2, net.Forward()[0]->gpu_data(), values.data());
  EXPECT_EQ(values, (std::array<float, 2>{9, 0}));
}

TEST_F(CaffeApi, NetsComeFromEditedMessagesAndGoBackToThem) {
  caffe::NetParameter param, weights;
  caffe::ReadNetParamsFromTextFileOrDie(model_, &param);
  param.mutable_layer(1)->mutable_convolution_param()->set_engine(
      caffe::ConvolutionParameter_Engine_CAFFE);
  caffe::LayerParameter& pool = *param.add_layer();
  pool.set_type("Pooling");
  pool.add_bottom("y");
  pool.add_top("z");
  pool.mutable_pooling_param()->set_kernel_size(1);
  caffe::Net<float> net(param), other(model_, caffe::TEST);
  other.params()[1]->scale_data(7);
  other.ToProto(&weights);
  net.CopyTrainedLayersFrom(weights);
  EXPECT_EQ(DataIn(*net.Forward()[0]), Values(32, 7));

  caffe::Blob<float> copy;
  copy.FromProto(weights.layer(1).blobs(1));
  EXPECT_EQ(copy.sumsq_data(), 16 * 49);
  caffe::BlobProto with_short_diff = weights.layer(1).blobs(1);
  with_short_diff.add_diff(1);
  EXPECT_TRUE(Contains(ErrorOf([&] { copy.FromProto(with_short_diff); }), "holds 1 values"));
  EXPECT_FALSE(caffe::ReadProtoFromBinaryFile(folder_.Path("missing"), &weights));
}

TEST_F(CaffeApi, MistakesThrowAndLeaveTheNetUsable) {
  caffe::Net<float> net(model_, caffe::TEST);
  EXPECT_TRUE(
      Contains(ErrorOf([&] { net.ForwardFromTo(1, 3); }), "not a part of a net that has 3"));
  EXPECT_TRUE(Contains(ErrorOf([&] { net.blobs()[0]->offset(0, 2); }), "index 2 is out of range"));
  net.blobs()[0]->Reshape(1, 2, 1, 1);
  EXPECT_TRUE(Contains(ErrorOf([&] { net.Forward(); }), "layer \"conv\""));
  net.blobs()[0]->Reshape(1, 1, 1, 1);
  EXPECT_EQ(DataIn(*net.Forward()[0]), Values(16, 1));
  net.params()[1]->Reshape({4, 4});
  EXPECT_TRUE(Contains(ErrorOf([&] { net.Forward(); }), "were reshaped to (4, 4)"));
}

// As a tracker does, which trains the net that it has made itself.
class LendingSolver : public caffe::SGDSolver<float> {
 public:
  using SGDSolver::SGDSolver;
  void set_net(const boost::shared_ptr<caffe::Net<float>>& net) { net_ = net; }
};

TEST_F(CaffeApi, ASolverTrainsTheNetThatItsSubclassSets) {
  folder_.Write("net",
                LayerText("in", "MemoryData", "", "x label",
                          "memory_data_param { batch_size: 1 channels: 1 height: 1 width: 1 }") +
                    LayerText("w", "Scale", "x", "y") +
                    LayerText("loss", "EuclideanLoss", "y label", "loss"));
  LendingSolver solver(folder_.Write("solver", "net: 'net' base_lr: 0.5 lr_policy: 'fixed'"));
  const boost::shared_ptr<caffe::Net<float>> net(new caffe::Net<float>(model_, caffe::TRAIN));
  std::array<float, 2> x = {1, 2}, labels = {3, 0};
  boost::dynamic_pointer_cast<caffe::MemoryDataLayer<float>>(net->layer_by_name("in"))
      ->Reset(x.data(), labels.data(), 2);
  const float* weight = net->params()[0]->mutable_cpu_data();
  solver.set_net(net);
  solver.Step(1);
  EXPECT_EQ(*weight, 1 + 0.5 * 2);
  solver.Step(1);
  EXPECT_EQ(*weight, 2 - 0.5 * 8);
  EXPECT_EQ(solver.iter(), 2);
  EXPECT_EQ(DataIn(*net->blob_by_name("loss")), Values{8});
}

}  // namespace
}  // namespace crema::testing
