#include <optional>

#include "backend/cpu/jobs.h"
#include "layers/loss/loss_layer.h"
#include "layers/loss/loss_settings.h"
#include "layers/ssd/prior_selection.h"
#include "ops/host_values.h"
#include "proto/layer.pb.h"

namespace crema {
namespace {

// SSD's loss: (loc_weight·Σ location loss of the matched priors + Σ confidence loss of those and of
// the mined negatives) / divisor. The bottoms are offsets, logits, priors and labels. The host
// chooses the priors, and the device does the sums, so the logits never leave it.
class MultiBoxLossLayer final : public LossLayer {
 public:
  using Settings = PriorSelection::Settings;

  explicit MultiBoxLossLayer(const LayerConfig& config)
      : LossLayer(2),
        settings_(config.Get<Settings>()),
        normalization_(config.Get<proto::LossParameter>()),
        classes_(FieldInRange("num_classes", settings_.num_classes(), 1, INT_MAX)) {
    Require(config.bottoms() <= 4, "has more than SSD's four bottoms; crema does not implement ",
            "RefineDet's loss");
    config.RequireBottoms(4, 4);
    config.RequireTops(0, 1);
    CheckSettings();
    const auto& loss = config.Get<proto::LossParameter>();
    if (loss.has_ignore_label()) config.WarnIgnored("ignore_label");
    if (settings_.nms_param().has_eta()) config.WarnIgnored("eta");
    const auto& propagates = config.message().propagate_down();
    has_location_ = propagates.empty() || propagates[0];
    has_confidence_ = propagates.size() < 2 || propagates[1];
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    RequirePerPrior(bottoms, 0, 4 * (settings_.share_location() ? 1 : classes_), "offsets");
    RequirePerPrior(bottoms, 1, classes_, "scores");
    GroundTruth::RequireShape(bottoms[3]);
    return {{{}}};
  }

  // The labels' shape changes with each batch. Choosing shapes gives this layer a plan to itself,
  // so the rest of the net is not planned again, and lets it wait for the device.
  Traits traits(std::span<const Shape> /*bottoms*/) const override {
    return {.differentiable_bottoms = 2, .is_loss = true, .chooses_shapes = true};
  }
  std::vector<Shape> ChooseShapes(const Frame& /*frame*/) const override { return {{}}; }

  std::vector<Workspace> Workspaces(const Frame& f) const override {
    const auto bytes = [](int64_t count, int64_t size) {
      return Workspace{{count * size}, DType::kUInt8};
    };
    const int64_t priors = PriorsOfBatch(f), slots = f.bottoms[0].count() / 4;
    return {LossLayer::Workspaces(f)[0],
            bytes(priors, sizeof(int32_t)),
            bytes(slots, sizeof(int32_t)),
            bytes(settings_.use_prior_for_matching() ? priors : slots, sizeof(OffsetTargets)),
            {{priors}, f.tops[0].dtype, Workspace::kForward}};
  }

  void Forward(const Frame& f) const override {
    const int64_t matches = SelectPriors(f), priors = PriorsOfBatch(f);
    const auto fixed = normalization_.Divisor(f.bottoms[0].shape[0], priors);
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      const MultiBoxTerm<T> term{Confidence<T>(f), Location<T>(f), has_confidence_ ? priors : 0};
      Total(f, term, term.priors + (has_location_ ? f.bottoms[0].count() : 0),
            fixed > 0 ? fixed : matches);
    });
  }

  void Backward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      WriteGradient(f, Location<T>(f));
      if (!f.bottom_diffs[1]) return;
      if (!has_confidence_) return void(Cleared(f.device, f.bottom_diffs[1], f.bottoms[1].bytes()));
      ForEach(f.device, PriorsOfBatch(f),
              ConfidenceGradient<T>{Confidence<T>(f), Factor<T>(f), f.bottom_diffs[1].as<T>()},
              classes_);
    });
  }

 private:
  enum { kLabels = 1, kMatches, kTargets, kLosses };  // The workspaces, after the divisor.

  void CheckSettings() const {
    const bool mines = settings_.mining_type() != Settings::NONE;
    RequireField(!settings_.has_do_neg_mining() || settings_.do_neg_mining() == mines,
                 "do_neg_mining", "disagrees with mining_type, which replaces it");
    RequireField(!mines || settings_.share_location(), "share_location",
                 "can be false only with mining_type: NONE");
    RequireField(settings_.background_label_id() < classes_ ||
                     settings_.conf_loss_type() == Settings::LOGISTIC,
                 "background_label_id", "must be below num_classes");
    RequireField(!settings_.map_object_to_agnostic() ||
                     (classes_ == 2 && settings_.background_label_id() == 0),
                 "map_object_to_agnostic", "needs num_classes: 2 and background_label_id: 0");
    FieldInRange("overlap_threshold", settings_.overlap_threshold(), 0, 1);
    FieldInRange("neg_overlap", settings_.neg_overlap(), 0, 1);
    FieldInRange("neg_pos_ratio", settings_.neg_pos_ratio(), 0, INT_MAX);
    FieldInRange("sample_size", settings_.sample_size(), 1, INT_MAX);
  }

  int64_t PriorsOfBatch(const Frame& f) const { return f.bottoms[1].count() / classes_; }

  template <class T>
  ConfidenceTerm<T> Confidence(const Frame& f) const {
    return {f.bottoms[1].as<T>(), static_cast<int32_t*>(f.workspaces[kLabels].data), classes_,
            settings_.conf_loss_type() == Settings::LOGISTIC};
  }

  template <class T>
  LocationTerm<T> Location(const Frame& f) const {
    return {f.bottoms[0].as<T>(),
            static_cast<int32_t*>(f.workspaces[kMatches].data),
            static_cast<OffsetTargets*>(f.workspaces[kTargets].data),
            {settings_.loc_loss_type() == Settings::SMOOTH_L1},
            has_location_ ? settings_.loc_weight() : 0};
  }

  std::vector<std::vector<GroundTruth>> ReadObjects(const Frame& f) const {
    std::vector<std::vector<GroundTruth>> objects(f.bottoms[0].shape[0]);
    for (auto& [image, own] : GroundTruth::Read(f.device, f.bottoms[3])) {
      Require(image < std::ssize(objects), "a label is for image ", image, " of a batch of ",
              objects.size());
      for (GroundTruth& object : own) {
        if (settings_.map_object_to_agnostic() && object.label > 0) object.label = 1;
        object.RequireClass(classes_, settings_.background_label_id());
        if (!object.is_difficult || settings_.use_difficult_gt()) objects[image].push_back(object);
      }
    }
    return objects;
  }

  template <class Entry>
  static void Send(const Frame& f, int workspace, const std::vector<Entry>& entries) {
    if (entries.empty()) return;
    f.device.Upload(f.workspaces[workspace].data, entries.data(), entries.size() * sizeof(Entry));
  }

  // Fills the workspaces, and returns the number of matches.
  int64_t SelectPriors(const Frame& f) const {
    const Priors priors(f.device, f.bottoms[2]);
    const std::vector<std::vector<GroundTruth>> objects = ReadObjects(f);
    const std::vector<float> offsets = PriorSelection::NeedsOffsets(settings_)
                                           ? DownloadFloats(f.device, f.bottoms[0])
                                           : std::vector<float>();
    const int64_t images = std::ssize(objects), count = priors.count();
    std::vector<int32_t> labels(images * count);
    std::vector<std::optional<PriorSelection>> selections(images);
    cpu::RunJobs(images, [&](int64_t image) {
      selections[image].emplace(settings_, priors, offsets.data() + offsets.size() / images * image,
                                objects[image], std::span(labels).subspan(image * count, count));
    });
    Send(f, kLabels, labels);

    if (settings_.mining_type() != Settings::NONE) {
      VisitReal(f.tops[0].dtype, [&]<class T>() {
        ForEach(f.device, images * count,
                ConfidenceLosses<T>{Confidence<T>(f), f.workspaces[kLosses].as<T>()}, classes_);
      });
      const std::vector<float> losses = DownloadFloats(f.device, f.workspaces[kLosses]);
      cpu::RunJobs(images, [&](int64_t image) {
        selections[image]->Mine(std::span(losses).subspan(image * count, count));
      });
      Send(f, kLabels, labels);
    }

    std::vector<int32_t> matches(f.bottoms[0].count() / 4, kNotChosen);
    std::vector<OffsetTargets> targets;
    for (int64_t image = 0; image < images; ++image) {
      for (const PriorSelection::Positive& positive : selections[image]->positives()) {
        matches[matches.size() / images * image + positive.slot] = static_cast<int>(targets.size());
        targets.push_back(positive.offsets);
      }
    }
    Send(f, kMatches, matches);
    Send(f, kTargets, targets);
    return std::ssize(targets);
  }

  Settings settings_;
  LossSettings normalization_;
  int64_t classes_;
  bool has_location_, has_confidence_;  // A term counts only if its bottom propagates down.
};

}  // namespace

void RegisterMultiboxLossLayer(LayerRegistry& registry) {
  registry.Add<MultiBoxLossLayer>("MultiBoxLoss");
}

}  // namespace crema
