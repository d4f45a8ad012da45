#include "backend/launch.h"
#include "graph/fillers/filler_kernel.h"
#include "graph/layer_registry.h"
#include "proto/loss.pb.h"

namespace crema {
namespace {

// A recurrent layer's `cont` for sequences that all begin with the batch: 0 at first, and then 1.
class ContinuationLayer final : public SimpleLayer {
 public:
  explicit ContinuationLayer(const LayerConfig& config) {
    config.RequireBottoms(0, 0);
    config.RequireTops(1, 1);
    const auto& s = config.Get<proto::ContinuationIndicatorParameter>();
    shape_ = {FieldInRange("time_step", s.time_step(), 1, INT_MAX),
              FieldInRange("batch_size", s.batch_size(), 1, INT_MAX)};
  }

  Signature Infer(std::span<const Shape>) const override { return {{shape_}}; }

  void Forward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      T* cont = f.tops[0].as<T>();
      ForEach(f.device, shape_[1], FillConstant<T>{0, nullptr, cont});
      ForEach(f.device, shape_.count() - shape_[1], FillConstant<T>{1, nullptr, cont + shape_[1]});
    });
  }

 private:
  Shape shape_;
};

}  // namespace

void RegisterContinuationLayer(LayerRegistry& registry) {
  registry.Add<ContinuationLayer>("ContinuationIndicator");
}

}  // namespace crema
