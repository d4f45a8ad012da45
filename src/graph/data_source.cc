#include "graph/data_source.h"

namespace crema {
namespace {

class Delivery final : public Operation {
 public:
  explicit Delivery(DataSource& source) : source_(source) {}

  void Stage(const Frame& f, uint64_t run) override { source_.Stage(f, run); }
  std::vector<Shape> ChooseShapes(const Frame& f) override { return source_.StagedShapes(f); }
  void Forward(const Frame& f) override { source_.Deliver(f); }

 private:
  DataSource& source_;
};

class SourceLayer final : public Layer {
 public:
  explicit SourceLayer(std::unique_ptr<DataSource> source) : source_(std::move(source)) {}

  Signature Infer(std::span<const Shape>) const override { return {source_->shapes()}; }
  Traits traits(std::span<const Shape>) const override {
    return {.chooses_shapes = source_->varies()};
  }
  DataSource* source() const override { return source_.get(); }

  std::unique_ptr<Operation> Prepare(const Frame& f) const override {
    source_->Open(f);
    return std::make_unique<Delivery>(*source_);
  }

 private:
  std::unique_ptr<DataSource> source_;
};

}  // namespace

std::unique_ptr<Layer> MakeSourceLayer(std::unique_ptr<DataSource> source) {
  return std::make_unique<SourceLayer>(std::move(source));
}

}  // namespace crema
