#include <cstring>

#include "backend/cpu/jobs.h"
#include "backend/launch.h"
#include "io/db/record.h"
#include "io/db/record_cursor.h"
#include "layers/annotated/annotated_record.h"
#include "layers/data/forced_colours.h"
#include "layers/data/mean.h"
#include "layers/data/prefetcher.h"
#include "layers/data/record_batches.h"
#include "layers/yolo/yolo_labels.h"
#include "ops/host_values.h"

namespace crema {
namespace {

// Batches of augmented images and their objects, from a database of AnnotatedDatum records. Each
// batch has labels of its own shape, and may have images of its own size.
class AnnotatedBatches final : public RecordBatches {
 public:
  explicit AnnotatedBatches(const LayerConfig& config)
      : AnnotatedBatches(config, config.Get<proto::DataParameter>(),
                         config.Get<proto::TransformationParameter>()) {}

  std::vector<Shape> shapes() const override { return first_shapes_; }
  bool varies() const override { return true; }
  std::vector<Shape> StagedShapes(const Frame& /*frame*/) const override { return staged_shapes_; }

  int64_t CountRecords() override {
    prefetcher_.reset();
    return cursor_->Count();
  }

  void Open(const Frame& f) override {
    const size_t bytes = mean_->values.size() * sizeof(float);
    f.device.Upload(mean_on_device_.Reserve(f.device, bytes), mean_->values.data(), bytes);
  }

  void Deliver(const Frame& f) override {
    const Shape& shape = f.tops[0].shape;
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, shape.count(0, 3), shape[3],
                 TransformRows<T>{shape[1], shape[2], shape[3], packed_.as<Sample>(),
                                  packed_.as<Sample>() + batch_size(), /*are_bytes=*/true,
                                  mean_on_device_.as<float>(), mean_->shape[1], mean_->shape[2],
                                  scale_, f.tops[0].as<T>()});
    });
    if (f.tops.size() > 1) labels_.Forward(f.device, f.tops[1]);
  }

 private:
  enum class Labels { kClasses, kSsd, kYolo };
  static constexpr uint32_t kMaxPrefetch = 64;

  struct Example {
    Shape shape;
    std::string planes;
    Sample sample;
    int label;
    std::vector<GroundTruth> objects;
  };
  struct Batch {
    std::vector<Example> examples;
    std::vector<std::byte> packed;  // Every example's Sample, and then every example's planes.
  };

  AnnotatedBatches(const LayerConfig& config, const proto::DataParameter& data,
                   const proto::TransformationParameter& transform)
      : RecordBatches(data.batch_size()),
        augmentation_(config),
        colours_(ColoursOf(transform, data)),
        scale_(transform.scale()),
        tops_(config.tops()),
        batches_(std::clamp(data.prefetch(), 1U, kMaxPrefetch) + 1) {
    config.RequireBottoms(0, 0);
    config.RequireTops(1, 2);
    if (data.rand_skip() > 0) config.WarnIgnored("rand_skip");
    const auto& settings = config.Get<proto::AnnotatedDataParameter>();
    const bool is_yolo = FieldInRange("yolo_data_type", settings.yolo_data_type(), 0, 1) == 1;
    if (!is_yolo && settings.has_train_diffcult()) config.WarnIgnored("train_diffcult");
    if (!is_yolo && settings.has_yolo_data_jitter()) config.WarnIgnored("yolo_data_jitter");
    keeps_difficult_ = !is_yolo || settings.train_diffcult();
    const std::string path = config.Resolve(RequireSource(data.source()));
    std::optional<AnnotatedRecord> first;
    try {
      cursor_.emplace(path, data.shuffle());
      first = WithErrorContext(cursor_->Name(), [&] {
        return AnnotatedRecord::Parse(cursor_->database().value(), colours_);
      });
    } catch (const Error& error) {
      FailField("source", error.what());
    }
    const bool has_boxes = first->has_boxes || settings.has_anno_type();
    labels_kind_ = !has_boxes ? Labels::kClasses : is_yolo ? Labels::kYolo : Labels::kSsd;
    mean_.emplace(config, transform, first->annotated.image.channels);
    const Example example =
        WithErrorContext(cursor_->Name(), [&] { return Augment(*std::move(first), 0, Random()); });
    first_shapes_ = ShapesOf(example.shape, batch_size(), std::ssize(example.objects));
  }

  std::vector<Shape> ShapesOf(const Shape& image, int64_t images, int64_t objects) const {
    std::vector<Shape> shapes = {
        {images, image[0], image[1], image[2]},
        labels_kind_ == Labels::kClasses ? Shape{images}
        : labels_kind_ == Labels::kYolo
            ? YoloLabels::ShapeFor(images)
            : Shape{1, 1, std::max<int64_t>(objects, 1), GroundTruth::kRow}};
    shapes.resize(tops_);
    return shapes;
  }

  Example Augment(AnnotatedRecord record, int size, const Random& random) const {
    auto& [image, objects] = record.annotated;
    Require(image.channels == mean_->shape[0], "has ", image.channels, " channels, but ",
            mean_->file.empty() ? "the first image" : mean_->file, " has ", mean_->shape[0],
            ColourHint(image.channels, mean_->shape[0]));
    Require(!record.has_boxes || labels_kind_ != Labels::kClasses,
            "has boxes, but the first record has only a label");
    const Cropping cropping = augmentation_.Apply(record.annotated, size, random);
    Require(mean_->file.empty() || cropping.whole == mean_->shape, "has shape ", cropping.whole,
            " before its crop, but ", mean_->file, " has ", mean_->shape);
    if (!keeps_difficult_) std::erase_if(objects, std::mem_fn(&GroundTruth::is_difficult));
    Require(labels_kind_ != Labels::kYolo || std::ssize(objects) <= YoloLabels::kMaxObjects, "has ",
            objects.size(), " objects, but YOLO's labels hold ", YoloLabels::kMaxObjects);
    return {.shape = {image.channels, image.height, image.width},
            .planes = image.Planes(),
            .sample = cropping.sample,
            .label = record.label,
            .objects = std::move(objects)};
  }

  // Reads, augments and packs one batch. This runs on the prefetcher's thread.
  void Fill(Batch& batch, uint64_t first, int size, const Random& random) {
    std::vector<std::pair<std::string, DatabaseReader::LaterValue>> records;
    for (int64_t index = 0; index < batch_size(); ++index) {
      cursor_->MoveTo(first + index, random);
      records.emplace_back(cursor_->Name(), cursor_->database().ValueForLater());
    }
    batch.examples.resize(batch_size());
    cpu::RunJobs(batch_size(), [&](int64_t index) {
      batch.examples[index] = WithErrorContext(records[index].first, [&] {
        return Augment(AnnotatedRecord::Parse(records[index].second.copy(), colours_), size,
                       random.Fork(first + index));
      });
    });

    const Shape shape = batch.examples[0].shape;
    const size_t header = batch_size() * sizeof(Sample);
    batch.packed.resize(header + batch_size() * shape.count());
    for (int64_t index = 0; index < batch_size(); ++index) {
      Example& example = batch.examples[index];
      Require(example.shape == shape, records[index].first, ": has shape ", example.shape,
              ", but the first of its batch has ", shape,
              "; give a resize_param of one size, or batch_size: 1");
      std::memcpy(&batch.packed[index * sizeof(Sample)], &example.sample, sizeof(Sample));
      const std::string planes = std::move(example.planes);
      std::memcpy(&batch.packed[header + index * planes.size()], planes.data(), planes.size());
    }
  }

  void StageBatch(const Frame& f, uint64_t first) override {
    const Random& random = f.run.sequence;
    const uint64_t stride = batch_size() * f.ranks.count;
    const bool is_reseeded = std::exchange(seed_, random.Bits(0)) != random.Bits(0);
    if (!prefetcher_ || !prefetcher_->is_of_this_process() || first != next_serial_ ||
        is_reseeded) {
      prefetcher_.reset();
      taken_ = 0;
      // The prefetcher's slots have a fixed size, so the batches are kept in batches_ instead.
      prefetcher_.reset(
          new Prefetcher(f.device, static_cast<int>(batches_.size()) - 1, /*bytes=*/1,
                         [this, first, stride, random, filled = uint64_t{0}](std::byte*) mutable {
                           const uint64_t serial = first + filled * stride;
                           Fill(batches_[filled++ % batches_.size()], serial,
                                augmentation_.ChooseSize(serial / stride, random), random);
                         }));
    }
    prefetcher_->Next();
    next_serial_ = first + stride;
    const Batch& batch = batches_[taken_++ % batches_.size()];
    f.device.Upload(packed_.Reserve(f.device, batch.packed.size()), batch.packed.data(),
                    batch.packed.size());

    const int64_t images =
        RecordBatches::varies() ? RecordBatches::StagedShapes(f)[0][0] : batch_size();
    const std::vector<float> labels = LabelsOf(std::span(batch.examples).first(images));
    StageFloats(f.device, labels, f.tops[0].dtype, labels_);
    staged_shapes_ =
        ShapesOf(batch.examples[0].shape, images, std::ssize(labels) / GroundTruth::kRow);
  }

  std::vector<float> LabelsOf(std::span<const Example> examples) const {
    std::vector<float> labels;
    for (size_t image = 0; image < examples.size(); ++image) {
      const Example& example = examples[image];
      if (labels_kind_ == Labels::kClasses) {
        labels.push_back(static_cast<float>(example.label));
      } else if (labels_kind_ == Labels::kYolo) {
        YoloLabels::Append(example.objects, labels);
      } else {
        for (const auto& [box, label, instance, is_difficult] : example.objects) {
          labels.insert(labels.end(), {float(image), float(label), float(instance), box.left,
                                       box.top, box.right, box.bottom, float(is_difficult)});
        }
      }
    }
    if (labels.empty()) labels.assign(GroundTruth::kRow, -1);
    return labels;
  }

  Augmentation augmentation_;
  Colours colours_;
  float scale_;
  int tops_;
  Labels labels_kind_;
  bool keeps_difficult_;
  std::optional<RecordCursor> cursor_;
  std::optional<Mean> mean_;
  std::vector<Shape> first_shapes_, staged_shapes_;

  std::vector<Batch> batches_;  // A ring buffer of the batch in use and those read ahead.
  uint64_t taken_ = 0, next_serial_ = 0, seed_ = 0;
  Buffer mean_on_device_, packed_;
  HostBatch labels_;
  std::unique_ptr<Prefetcher, Prefetcher::Stop> prefetcher_;  // Last, so that it stops first.
};

}  // namespace

void RegisterAnnotatedDataLayer(LayerRegistry& registry) {
  AddSource<AnnotatedBatches>(registry, "AnnotatedData");
}

}  // namespace crema
