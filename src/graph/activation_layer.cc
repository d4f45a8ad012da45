#include "graph/activation_layer.h"

namespace crema {
namespace {

class ActivationLayer final : public SimpleLayer {
 public:
  ActivationLayer(std::shared_ptr<const Activation> activation, Purpose purpose)
      : activation_(std::move(activation)), purpose_(purpose) {}

  Purpose purpose() const override { return purpose_; }

  Signature Infer(std::span<const Shape> bottoms) const override { return {{bottoms[0]}}; }

  Traits traits(std::span<const Shape> /*bottoms*/) const override {
    const bool reads_top = activation_->slope_from_top;
    return {.layouts = Layouts::kAny,
            .types = Types::kAny,
            .backward_bottoms = reads_top ? Reads::kNone : Reads::kAll,
            .backward_tops = reads_top ? Reads::kAll : Reads::kNone,
            .role = role::Activate{activation_}};
  }

  void Forward(const Frame& f) const override {
    const Tensor& x = f.bottoms[0];
    activation_->Forward(&f.device, x.dtype, x.count(), x.data, f.tops[0].data);
  }

  void Backward(const Frame& f) const override {
    const Tensor& at = activation_->slope_from_top ? f.tops[0] : f.bottoms[0];
    activation_->Backward(&f.device, at.dtype, at.count(), f.top_diffs[0].data, at.data,
                          f.bottom_diffs[0]);
  }

 private:
  std::shared_ptr<const Activation> activation_;
  Purpose purpose_;
};

}  // namespace

std::unique_ptr<Layer> MakeActivationLayer(const LayerConfig& config,
                                           std::shared_ptr<const Activation> activation,
                                           Purpose purpose) {
  config.RequireOneToOne();
  return std::make_unique<ActivationLayer>(std::move(activation), purpose);
}

}  // namespace crema
