// Runs a fully convolutional net over ten sizes of one image, reshaping at each as a face detector
// does, and prints the median milliseconds for all ten: pyramid PROTOTXT WEIGHTS
// pyramid_peer.py does the same in Caffe.
#include <algorithm>
#include <cmath>
#include <iostream>

#include "benchmarks/median_time.h"
#include "io/proto/definitions.h"
#include "runtime/weights/weights_file.h"

namespace crema {
namespace {

constexpr int kHeight = 288, kWidth = 384, kLevels = 10, kRuns = 101;
constexpr double kStep = 0.709;

void RunPyramid(Net& net, const std::vector<float>& pixels) {
  for (int level = 0; level < kLevels; ++level) {
    const auto side = [&](int full) {
      return std::lround(std::ceil(full * std::pow(kStep, level)));
    };
    Blob& image = net.input("data");
    image.Reshape({1, 3, side(kHeight), side(kWidth)});
    std::copy_n(pixels.begin(), image.count(), static_cast<float*>(image.data().WriteHost()));
    net.Forward();
  }
}

}  // namespace
}  // namespace crema

int main(int argc, char** argv) try {
  using namespace crema;
  Require(argc == 3, "usage: pyramid PROTOTXT WEIGHTS");
  Net net(NetDefinition::Read(argv[1]), Context::Create({}), {.backward = false});
  LoadWeights(argv[2], net);
  std::vector<float> pixels(size_t{3} * kHeight * kWidth);
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = 2 * Random(0).Uniform(i) - 1;
  std::cout << MedianTime(kRuns, [&] { RunPyramid(net, pixels); }) << " ms\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
