#include <glog/logging.h>
#include <algorithm>

#include "core/origin.h"
#include "graph/engine_setting.h"
#include "graph/fusion/chain_layer.h"
#include "graph/layer_registry.h"
#include "layers/normalization/stored_channels.h"
#include "proto/layer.pb.h"

namespace crema {
namespace {

// Calls visit(values) with a stored blob's `data` or `double_data`, whichever it uses.
template <class Visit>
auto VisitValues(proto::BlobProto& blob, Visit visit) {
  return blob.double_data().empty() ? visit(*blob.mutable_data())
                                    : visit(*blob.mutable_double_data());
}

bool IsZero(proto::BlobProto& blob) {
  return VisitValues(
      blob, [](const auto& values) { return std::ranges::count(values, 0) == values.size(); });
}

// NVIDIA's fork 0.15 stores the scale, the bias, the mean, the variance and one unused value. With
// one channel, only the first blob's four axes distinguish this from the usual order.
bool HasScaleFirst(const StoredBlobs& stored) {
  if (stored.size() != 5 || ShapeOf(stored[4]).count() != 1) return false;
  const Shape first = ShapeOf(stored[0]);
  return first.count() > 1 || first.num_axes() == 4;
}

// y = (x - mean) / sqrt(variance + eps), for each channel, and then perhaps a scale and a bias. The
// first blobs are the running sums of the mean and the variance, and the correction that both are
// divided by (backend/normalization.h).
class BatchNormLayer final : public ChainLayer {
 public:
  explicit BatchNormLayer(const LayerConfig& config) : name_(config.name()) {
    config.RequireOneToOne();
    const auto& settings = config.Get<proto::BatchNormParameter>();
    RequireField(settings.eps() >= 0, "eps", "must not be negative, but is ", settings.eps());
    normalize_ = {
        .eps = settings.eps(),
        .decay = FieldInRange("moving_average_fraction", settings.moving_average_fraction(), 0, 1),
        .engine = EngineOf(settings.engine()),
        .spans_ranks = settings.sync()};
    if (settings.scale_bias() || settings.has_scale_filler() || settings.has_bias_filler()) {
      normalize_.scale = {.bias = true, .ignores_factors = settings.fix_gamma()};
      if (settings.has_scale_filler())
        scale_filler_ = Filler(settings.scale_filler(), "scale_filler");
      bias_filler_ = Filler(settings.bias_filler(), "bias_filler");
    } else if (settings.fix_gamma()) {
      config.WarnIgnored("fix_gamma");
    }
    declares_global_ =
        settings.has_use_global_stats() ? settings.use_global_stats() : !config.training();
    if (!config.training() && !declares_global_) {
      config.Warn("use_global_stats",
                  "is false outside training, so results depend on the rest of the batch");
    }
    normalize_.statistics = StatisticsOf(declares_global_);
  }

  Purpose purpose() const override { return Purpose::kShiftsOrScales; }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    const WeightSpec sums{{x.num_axes() > 1 ? x[1] : 1}, Filler(), /*learned=*/false};
    Signature signature{{x}, {sums, sums, {{1}, Filler(), /*learned=*/false}}};
    if (normalize_.scale) {
      signature.weights.push_back({sums.shape, scale_filler_, !normalize_.scale->ignores_factors});
      signature.weights.push_back({sums.shape, bias_filler_});
    }
    return signature;
  }

  // Some forks store a correction for each channel, and some a correction of 0 with plain averages.
  void Reinterpret(StoredBlobs& stored, std::span<const Shape> shapes) const override {
    if (HasScaleFirst(stored)) {
      std::rotate(stored.pointer_begin(), stored.pointer_begin() + 2, stored.pointer_end());
      stored[2].Clear();  // It was never set: the statistics are plain averages.
      stored[2].add_data(1);
    }
    for (int i = 0; i < stored.size(); ++i) {
      if (i != 2) TakeShape(stored[i], shapes[i]);
    }
    proto::BlobProto& correction = stored[2];
    std::optional<double> first = VisitValues(correction, [](const auto& values) {
      return values.empty() ? std::nullopt : std::optional<double>(values[0]);
    });
    if (!first) return;
    if (*first == 0 && !(IsZero(stored[0]) && IsZero(stored[1]))) {
      LOG(WARNING) << LayerSubject(name_)
                   << "has statistics but a correction of 0, which is read as 1";
      first = 1;
    }
    // Rounding can leave a variance a little below 0, which is harmless while variance + eps ≥ 0.
    const bool has_root = VisitValues(stored[1], [&](const auto& sums) {
      return std::ranges::none_of(sums,
                                  [&](double sum) { return sum + *first * normalize_.eps < 0; });
    });
    Require(*first >= 0 && has_root,
            "its statistics are impossible: the correction or a variance is negative");
    correction.Clear();
    correction.mutable_shape()->add_dim(1);
    correction.add_double_data(*first);
  }

  std::shared_ptr<const Layer> WithGlobalStatistics(std::optional<bool> global) const override {
    const auto copy = std::make_shared<BatchNormLayer>(*this);
    copy->normalize_.statistics = StatisticsOf(global.value_or(declares_global_));
    return copy;
  }

 private:
  static Statistics StatisticsOf(bool global) {
    return global ? Statistics::kGlobal : Statistics::kBatch;
  }
  Role role() const override { return normalize_; }

  std::string name_;
  role::Normalize normalize_{};
  Filler scale_filler_{1}, bias_filler_;
  bool declares_global_;
};

// Turns on scale_bias if the weights file has five blobs, as forks whose BatchNorm scales store.
void FitToWeights(proto::LayerParameter& layer, const std::function<bool(int)>& has_blobs) {
  if (!layer.batch_norm_param().has_scale_bias() && has_blobs(5))
    layer.mutable_batch_norm_param()->set_scale_bias(true);
}

}  // namespace

void RegisterBatchNormLayer(LayerRegistry& registry) {
  registry.Add<BatchNormLayer>("BatchNorm");
  registry.AddFitter("BatchNorm", FitToWeights);
}

}  // namespace crema
