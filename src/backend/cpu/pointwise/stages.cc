#include "backend/cpu/pointwise/stages.h"

#include "backend/cpu/pointwise/pointwise_kernels.h"

namespace crema::cpu {
namespace {

constexpr int64_t kBlockValues = 4096;

const float* Floats(const void* data, int64_t offset = 0) {
  return data ? static_cast<const float*>(data) + offset : nullptr;
}

void ApplyFunction(const Activation& function, const Block& b) {
  const int64_t width = b.channels.size();
  if (b.x_stride == width && b.y_stride == width)
    return function.Forward(nullptr, DType::kFloat32, b.pixels.size() * width, b.x, b.y);
  for (int64_t i = 0; i < b.pixels.size(); ++i)
    function.Forward(nullptr, DType::kFloat32, width, b.x + i * b.x_stride, b.y + i * b.y_stride);
}

void ApplyAllButFunction(const PointwiseStage& stage, const FeatureMaps& maps, const Block& b) {
  const int64_t c = b.channels.begin, addend_stride = maps.WithStride(stage.addend_stride).stride();
  // A gate changes from one image to the next.
  for (int64_t pixel = b.pixels.begin, end = 0; pixel < b.pixels.end; pixel = end) {
    const int64_t image = stage.gate ? pixel / maps.positions : 0, done = pixel - b.pixels.begin;
    end = stage.gate ? std::min(b.pixels.end, (image + 1) * maps.positions) : b.pixels.end;
    MapPixels({end - pixel,
               b.channels.size(),
               b.x + done * b.x_stride,
               b.y + done * b.y_stride,
               b.x_stride,
               b.y_stride,
               addend_stride,
               Floats(stage.gate, image * maps.channels + c),
               {Floats(stage.scale, c), Floats(stage.bias, c),
                Floats(stage.addend, pixel * addend_stride + c), Floats(stage.slopes, c),
                stage.rectifier()}});
  }
}

}  // namespace

void ApplyToBlock(Stages stages, const FeatureMaps& maps, Block block) {
  const auto go_on_in_place = [&] {
    block.x = block.y;
    block.x_stride = block.y_stride;
  };
  for (const PointwiseStage& stage : stages) {
    if (!stage.only_activates() || (stage.activation && !stage.function())) {
      ApplyAllButFunction(stage, maps, block);
      go_on_in_place();
    }
    if (stage.function()) {
      ApplyFunction(*stage.function(), block);
      go_on_in_place();
    }
  }
  if (block.x != block.y) ApplyAllButFunction({}, maps, block);  // Empty stages still copy.
}

void ApplyToTensor(ThreadPool& pool, Stages stages, const PointwiseOperands& o) {
  const FeatureMaps& maps = o.maps;
  const int64_t x_stride = maps.stride(), y_stride = o.Result().maps.stride();
  const int64_t height = RoundUp(DivideUp(kBlockValues, maps.channels), 4);
  ParallelFor(pool, maps.pixels(), maps.channels, [&](Range own, int) {
    ForEachBlock(own, height, 4, [&](Range pixels) {
      ApplyToBlock(stages, maps,
                   {pixels,
                    {0, maps.channels},
                    Floats(o.x, pixels.begin * x_stride),
                    x_stride,
                    static_cast<float*>(o.y) + pixels.begin * y_stride,
                    y_stride});
    });
  });
}

Tail::Tail(Stages stages, const FeatureMaps& maps, float* result) : maps_(maps), result_(result) {
  if (stages.empty()) return;
  PointwiseStage& rest = rest_of_first_ = stages[0];
  later_ = stages.subspan(1);
  epilogue_.scale = Floats(std::exchange(rest.scale, nullptr));
  epilogue_.bias = Floats(std::exchange(rest.bias, nullptr));
  if (!rest.gate && (!rest.addend || rest.addend_stride == maps.pixel_stride)) {
    epilogue_.addend = Floats(rest.addend);
    epilogue_.slopes = Floats(rest.slopes);
    epilogue_.rectifier = rest.rectifier();
    rest = {.activation = rest.function()};
  }
  if (!rest.only_activates() || rest.activation || !later_.empty()) epilogue_.tail = this;
}

void Tail::Apply(float* first, int64_t pixels, int64_t channels) const {
  const int64_t pixel = (first - result_) / stride(), channel = (first - result_) % stride();
  const Block block{
      {pixel, pixel + pixels}, {channel, channel + channels}, first, stride(), first, stride()};
  ApplyToBlock({&rest_of_first_, 1}, maps_, block);
  ApplyToBlock(later_, maps_, block);
}

}  // namespace crema::cpu
