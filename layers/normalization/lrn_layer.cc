#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/arithmetic_kernel.h"
#include "layers/copy.h"
#include "layers/normalization/lrn_kernel.h"
#include "layers/spare.h"
#include "proto/normalization.pb.h"

namespace crema {
namespace {

using Settings = proto::LRNParameter;

// y = x / (k + alpha·the mean of x² over a window)^beta. The window spans channels, or is a square
// within one, in which case k is 1 as in Caffe. Values past the edge count as 0.
class LrnLayer final : public Layer {
 public:
  explicit LrnLayer(const LayerConfig& config) {
    config.RequireOneToOne();
    const auto& settings = config.Get<Settings>();
    const uint32_t size = FieldInRange("local_size", settings.local_size(), 1, 1 << 20);
    RequireField(size % 2 == 1, "local_size", "must be odd, not ", size);
    reach_ = size / 2;
    across_ = settings.norm_region() == Settings::ACROSS_CHANNELS;
    if (!across_ && settings.k() != 1) config.WarnIgnored("k");
    const auto window = static_cast<float>(across_ ? size : int64_t{size} * size);
    divisor_ = {across_ ? settings.k() : 1, settings.alpha() / window, settings.beta()};
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    Require(bottoms[0].rank() == 4, "the bottom needs four axes, but is ", bottoms[0]);
    return {{bottoms[0]}};
  }

  Traits traits(std::span<const Shape>) const override { return {Layouts::kAny}; }

  void Prepare(const Frame& f) override { sums_.Resize(f.device, f.tops[0]); }

  void Forward(const Frame& f) override {
    const Tensor &x = f.bottoms[0], &y = f.tops[0];
    const Tensor& squares = across_ ? y : sums_;
    Map(f.device, Product{}, squares, x, x);
    SumWindows(f.device, squares, across_ ? sums_ : y);
    Divide(f.device, y, x);
  }

  // dx = dy/divisor + 2·x·(the window's sum of ds)
  void Backward(const Frame& f) override {
    const Tensor& dy = f.top_diffs[0];
    Tensor first = dy, second = dy;
    first.data = f.device.Scratch(2 * dy.bytes());
    second.data = first.as<std::byte>() + dy.bytes();
    Map(f.device, LrnSumGradient{divisor_}, first, dy, f.tops[0], sums_);
    Map(f.device, Product{}, f.bottom_diffs[0], f.bottoms[0], SumWindows(f.device, first, second));
    Divide(f.device, {f.bottom_diffs[0].data, true}, dy);
  }

 private:
  // Returns where the sums are: in `other` after one axis, and back in `values` after two.
  const Tensor& SumWindows(Device& device, const Tensor& values, const Tensor& other) const {
    SumAlong(device, across_ ? 1 : 2, values, other);
    if (across_) return other;
    SumAlong(device, 3, other, values);
    return values;
  }

  void SumAlong(Device& device, int axis, const Tensor& in, const Tensor& out) const {
    const int64_t distance = View(in).axes()[axis].stride;
    const Runs slabs{distance * in.shape[axis]};
    VisitReal(in.dtype, [&]<class T>() {
      ForEachRow(device, in.count() / slabs.row_length * slabs.per_row(), slabs.length(),
                 SumNeighbours<T>{reach_, distance, slabs, in.as<T>(), out.as<T>()});
    });
  }

  void Divide(Device& device, Destination out, const Tensor& in) const {
    if (divisor_.beta == 0.75f) return Map(device, LrnDivide<true>{divisor_}, out, in, sums_);
    Map(device, LrnDivide<false>{divisor_}, out, in, sums_);
  }

  int64_t reach_;
  bool across_;
  LrnDivisor divisor_{};
  Spare sums_;
};

}  // namespace

void RegisterLrnLayer(LayerRegistry& registry) { registry.Add<LrnLayer>("LRN"); }

}  // namespace crema
