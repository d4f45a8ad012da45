// classify_images MODEL WEIGHTS IMAGE... prints the net's outputs, in a batch of all the images.
#include <caffe/caffe.hpp>
#include <caffe/layers/memory_data_layer.hpp>
#include <opencv2/core/core.hpp>

int main(int argc, char** argv) {
  caffe::Net<float> net(argv[1], caffe::TEST);
  net.CopyTrainedLayersFrom(argv[2]);
  std::vector<cv::Mat> images;
  for (int i = 3; i < argc; ++i) {
    // The rows of a part are not side by side.
    images.push_back(caffe::ReadImageToCVMat(argv[i])(cv::Rect(1, 0, 10, 11)));
  }
  const auto data =
      boost::dynamic_pointer_cast<caffe::MemoryDataLayer<float>>(net.layer_by_name("data"));
  data->set_batch_size(static_cast<int>(images.size()));
  data->AddMatVector(images, std::vector<int>(images.size()));
  net.Forward();
  const caffe::Blob<float>& scores = *net.blob_by_name("scores");
  for (int i = 0; i < scores.count(); ++i)
    std::cout << std::setprecision(7) << scores.cpu_data()[i] << '\n';
}
