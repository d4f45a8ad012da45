#include "graph/layer.h"

namespace crema {
namespace {

class SimpleOperation final : public Operation {
 public:
  explicit SimpleOperation(const SimpleLayer& layer) : layer_(layer) {}

  std::vector<Workspace> Workspaces(const Frame& f) const override { return layer_.Workspaces(f); }
  std::vector<Shape> ChooseShapes(const Frame& f) override { return layer_.ChooseShapes(f); }
  void Forward(const Frame& f) override { layer_.Forward(f); }
  void Backward(const Frame& f) override { layer_.Backward(f); }

 private:
  const SimpleLayer& layer_;
};

}  // namespace

std::unique_ptr<Operation> SimpleLayer::Prepare(const Frame& /*frame*/) const {
  return std::make_unique<SimpleOperation>(*this);
}

}  // namespace crema
