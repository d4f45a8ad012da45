#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/text/greedy_decoding_kernel.h"
#include "proto/loss.pb.h"

namespace crema {
namespace {

// From scores (steps, samples, classes) to labels (samples, steps, 1, 1), padded with -1.
class CtcDecoderLayer final : public SimpleLayer {
 public:
  explicit CtcDecoderLayer(const LayerConfig& config)
      : settings_(config.Get<proto::CTCDecoderParameter>()) {
    RequireField(
        config.bottoms() < 2, "bottom",
        "is given more than once, but the forks disagree on whether a second one has labels "
        "or lengths; for an accuracy, use LabelsequenceAccuracy");
    config.RequireOneToOne();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    Require(x.num_axes() == 3, "the scores need the shape (steps, samples, classes), but are ", x);
    FieldInRange("blank_index", settings_.blank_index(), -1, x[2] - 1);
    return {{{x[1], x[0], 1, 1}}};
  }

  Traits traits(std::span<const Shape>) const override { return {.differentiable_bottoms = 0}; }

  void Forward(const Frame& f) const override {
    const Shape& x = f.bottoms[0].shape;
    const int64_t blank = settings_.blank_index() < 0 ? x[2] - 1 : settings_.blank_index();
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      const GreedyDecoder<T> decoder{x[0],
                                     x[2],
                                     x.count(1),
                                     x[2],
                                     blank,
                                     settings_.ctc_merge_repeated(),
                                     f.bottoms[0].as<T>()};
      ForEach(f.device, x[1], WriteDecoded<T>{decoder, f.tops[0].as<T>()}, x[0] * x[2]);
    });
  }

 private:
  proto::CTCDecoderParameter settings_;
};

}  // namespace

void RegisterCtcDecoderLayer(LayerRegistry& registry) {
  registry.Add<CtcDecoderLayer>("CTCGreedyDecoder");
}

}  // namespace crema
