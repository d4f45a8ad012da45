#include "layers/loss/contrastive_loss_kernel.h"
#include "layers/loss/loss_layer.h"
#include "proto/loss.pb.h"

namespace crema {
namespace {

// With d = ‖a - b‖, a similar pair costs d², and a dissimilar pair max(0, margin - d)², or max(0,
// margin - d²) in the legacy version. The sum is divided by 2·pairs.
class ContrastiveLossLayer final : public LossLayer {
 public:
  explicit ContrastiveLossLayer(const LayerConfig& config)
      : LossLayer(/*differentiable_bottoms=*/2),
        settings_(config.Get<proto::ContrastiveLossParameter>()) {
    config.RequireBottoms(3, 3);
    config.RequireTops(0, 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    RequireMatchingSamples(bottoms[0], bottoms[1]);
    Require(bottoms[2].count() == bottoms[0][0], bottoms[0][0],
            " pairs need as many labels, but the third bottom has shape ", bottoms[2]);
    return {{Shape()}};
  }

  // The second workspace holds ContrastiveLoss::pulls.
  std::vector<Workspace> Workspaces(const Frame& f) const override {
    std::vector<Workspace> workspaces = LossLayer::Workspaces(f);
    workspaces.push_back(Workspace::Like(f.bottoms[2]));
    return workspaces;
  }

  void Forward(const Frame& f) const override {
    VisitReal(f.bottoms[2].dtype, [&]<class T>() {
      Total(f, Term<T>(f, 0), f.bottoms[2].count(), f.bottoms[2].count());
    });
  }

  void Backward(const Frame& f) const override {
    VisitReal(f.bottoms[2].dtype, [&]<class T>() {
      for (const int i : {0, 1}) WriteGradient(f, Term<T>(f, i), i);
    });
  }

 private:
  template <class T>
  ContrastiveLoss<T> Term(const Frame& f, int first) const {
    const T *a = f.bottoms[first].as<T>(), *b = f.bottoms[1 - first].as<T>();
    return {f.bottoms[0].shape.count(1), settings_.margin(),     settings_.legacy_version(), a, b,
            f.bottoms[2].as<T>(),        f.workspaces[1].as<T>()};
  }

  proto::ContrastiveLossParameter settings_;
};

}  // namespace

void RegisterContrastiveLossLayer(LayerRegistry& registry) {
  registry.Add<ContrastiveLossLayer>("ContrastiveLoss");
}

}  // namespace crema
