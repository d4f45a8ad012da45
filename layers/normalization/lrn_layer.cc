#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/normalization/lrn_kernel.h"
#include "ops/copy.h"
#include "proto/normalization.pb.h"

namespace crema {
namespace {

using Settings = proto::LRNParameter;

// y = x / (k + alpha·the mean of x² over a window)^beta. The window spans channels, or is a square
// within one channel, in which case k is 1 as in Caffe. Values past the edge count as 0.
class LrnLayer final : public SimpleLayer {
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
    constants_ = {across_ ? settings.k() : 1, settings.alpha() / window, settings.beta()};
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    Require(bottoms[0].num_axes() == 4, "the bottom needs four axes, but is ", bottoms[0]);
    return {{bottoms[0]}};
  }

  Traits traits(std::span<const Shape>) const override { return {Layouts::kAny, Types::kAny}; }

  // The workspace keeps r for Backward. See LrnConstants.
  std::vector<Workspace> Workspaces(const Frame& f) const override {
    return {{f.tops[0].shape, RealOf(f.tops[0].dtype)}};
  }

  void Forward(const Frame& f) const override {
    VisitType(f.tops[0].dtype, [&]<class T>() {
      Launch(f, LrnForward<T>{{},
                              constants_,
                              f.bottoms[0].as<T>(),
                              f.workspaces[0].as<Real<T>>(),
                              f.tops[0].as<T>()});
    });
  }

  void Backward(const Frame& f) const override {
    VisitType(f.tops[0].dtype, [&]<class T>() {
      Launch(f, LrnBackward<T>{{},
                               constants_,
                               f.bottoms[0].as<T>(),
                               f.tops[0].as<T>(),
                               f.top_diffs[0].as<T>(),
                               f.workspaces[0].as<Real<T>>(),
                               f.bottom_diffs[0].as<T>()});
    });
  }

 private:
  // Launches the kernel once for each axis of the window.
  template <class Kernel>
  void Launch(const Frame& f, Kernel kernel) const {
    using R = typename Kernel::R;
    const Tensor& x = f.bottoms[0];
    const auto along = [&](int axis, const R* from, R* to) {
      const int64_t distance = View(x).axes()[axis].stride;
      const Runs slabs{distance * x.shape[axis]};
      kernel.window = {reach_, distance, slabs, from, to};
      ForEachRow(f.device, x.count() / slabs.row_length * slabs.per_row(), slabs.length(), kernel);
    };
    if (across_) return along(1, nullptr, nullptr);
    auto* sums = static_cast<R*>(f.device.Scratch(f.workspaces[0].bytes()));
    along(2, nullptr, sums);
    along(3, sums, nullptr);
  }

  int64_t reach_;
  bool across_;
  LrnConstants constants_{};
};

}  // namespace

void RegisterLrnLayer(LayerRegistry& registry) { registry.Add<LrnLayer>("LRN"); }

}  // namespace crema
