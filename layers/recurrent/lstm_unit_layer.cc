#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/recurrent/lstm_kernel.h"

namespace crema {
namespace {

// One step of an LSTM. The bottoms are c_before, the gates and cont; the tops are c and h.
class LstmUnitLayer final : public SimpleLayer {
 public:
  explicit LstmUnitLayer(const LayerConfig& config) {
    config.RequireBottoms(3, 3);
    config.RequireTops(2, 2);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& c = bottoms[0];
    Require(c.num_axes() == 3 && c[0] == 1,
            "the cell state needs the shape (1, streams, size), not ", c);
    const Shape gates = c.With(2, 4 * c[2]), cont = c.Slice(0, 2);
    Require(bottoms[1] == gates, "the gates need the shape ", gates, ", not ", bottoms[1]);
    Require(bottoms[2] == cont, "cont needs the shape ", cont, ", not ", bottoms[2]);
    return {{c, c}};
  }

  Traits traits(std::span<const Shape>) const override { return {.differentiable_bottoms = 2}; }

  void Forward(const Frame& f) const override {
    const Tensor& c = f.tops[0];
    VisitReal(c.dtype, [&]<class T>() {
      ForEachRow(f.device, c.shape[1], c.shape[2],
                 LstmForward<T>{Cell<T>(f), c.as<T>(), f.tops[1].as<T>()});
    });
  }

  void Backward(const Frame& f) const override {
    const Tensor& c = f.tops[0];
    VisitReal(c.dtype, [&]<class T>() {
      ForEachRow(
          f.device, c.shape[1], c.shape[2],
          LstmBackward<T>{Cell<T>(f), c.as<T>(), f.top_diffs[0].as<T>(), f.top_diffs[1].as<T>(),
                          f.bottom_diffs[0].as<T>(), f.bottom_diffs[1].as<T>()});
    });
  }

 private:
  template <class T>
  static LstmCell<T> Cell(const Frame& f) {
    return {f.tops[0].shape[2], f.bottoms[1].as<T>(), f.bottoms[0].as<T>(), f.bottoms[2].as<T>()};
  }
};

}  // namespace

void RegisterLstmUnitLayer(LayerRegistry& registry) { registry.Add<LstmUnitLayer>("LSTMUnit"); }

}  // namespace crema
