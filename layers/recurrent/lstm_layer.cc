#include "backend/launch.h"
#include "layers/recurrent/lstm_kernel.h"
#include "layers/recurrent/recurrence.h"
#include "ops/copy.h"
#include "proto/linear.pb.h"

namespace crema {
namespace {

// The cell is that of lstm_kernel.h, its state is h and c, and the top is h.
class LstmLayer final : public RecurrentLayer {
 public:
  explicit LstmLayer(const LayerConfig& config)
      : RecurrentLayer(config, /*gates=*/4, /*states=*/2) {}
  LstmLayer(const LayerConfig& config, const proto::LSTMParameter& settings)
      : RecurrentLayer(config, settings) {}

  // The last workspace holds the gradient of c.
  std::vector<Workspace> Workspaces(const Frame& f) const override {
    std::vector<Workspace> workspaces = RecurrentLayer::Workspaces(f);
    workspaces.push_back({f.tops[0].shape.With(0, 1), f.tops[0].dtype, Workspace::kBackward});
    return workspaces;
  }

 private:
  template <class T>
  LstmCell<T> Cell(const Frame& f, int64_t t, const Tensor& gates) const {
    return {size(), gates.as<T>(), Steps(History(f, 1), t).as<T>(), Cont(f, t).as<T>()};
  }

  void Step(const Frame& f, int64_t t, const Tensor& gates) const override {
    const Tensor h = Steps(History(f, 0), t + 1), c = Steps(History(f, 1), t + 1);
    VisitReal(gates.dtype, [&]<class T>() {
      ForEachRow(f.device, gates.shape[1], gates.shape[2],
                 LstmForward<T>{Cell<T>(f, t, gates), c.as<T>(), h.as<T>()});
    });
  }

  void StepBack(const Frame& f, int64_t t, const Tensor& gates, const Tensor& dh,
                const Tensor& dgates) const override {
    const Tensor c = Steps(History(f, 1), t + 1), &dc = f.workspaces.back();
    VisitReal(gates.dtype, [&]<class T>() {
      ForEachRow(f.device, gates.shape[1], gates.shape[2],
                 LstmBackward<T>{Cell<T>(f, t, gates),
                                 c.as<T>(),
                                 dc.as<T>(),
                                 dh.as<T>(),
                                 {dc.as<T>()},
                                 {dgates.as<T>()}});
    });
  }

  void Output(const Frame& f) const override { Copy(f.device, Hidden(f), f.tops[0]); }

  void OutputBack(const Frame& f, const Tensor& dhidden) const override {
    Copy(f.device, f.top_diffs[0], dhidden);
    f.device.Zero(f.workspaces.back().data, f.workspaces.back().bytes());
  }
};

}  // namespace

void RegisterLstmLayer(LayerRegistry& registry) {
  registry.Add<LstmLayer>("LSTM");
  registry.Add("Lstm", [](const LayerConfig& config) {
    return std::make_unique<LstmLayer>(config, config.Get<proto::LSTMParameter>());
  });
}

}  // namespace crema
