#include "io/db/record_cursor.h"
#include "layers/data/forced_colours.h"
#include "layers/data/image_batches.h"

namespace crema {
namespace {

class DatabaseSource final : public ImageSource {
 public:
  DatabaseSource(std::string path, bool shuffles, Colours colours)
      : cursor_(std::move(path), shuffles), colours_(colours) {}

  bool is_encoded() const { return is_encoded_; }
  int64_t Count() override { return cursor_.Count(); }

  Job Fetch(uint64_t serial, const Random& random) override {
    cursor_.MoveTo(serial, random);
    auto [bytes, copy] = cursor_.database().ValueForLater();
    return {cursor_.Name(),
            [copy = std::move(copy), this] { return Record::Parse(copy(), colours_); },
            is_encoded_ ? Job::kWorthAThread : bytes};
  }

  // Returns the first label of each of the leading records, and then that of the last record, for
  // WarnIfSorted.
  std::vector<double> SampleLabels() {
    DatabaseReader& database = cursor_.database();
    std::vector<double> labels;
    size_t bytes = 0;
    const auto note = [&] {
      bytes += database.value().size();
      labels.push_back(Record::FirstLabel(database.value()));
    };
    do {
      note();
    } while (labels.size() < kLabelsToJudgeOrder && bytes < kBytesToJudgeOrder && database.Next());
    database.SeekLast();
    note();
    database.Next();
    return labels;
  }

 private:
  static constexpr size_t kBytesToJudgeOrder = 64 << 20;

  RecordCursor cursor_;
  Colours colours_;
  bool is_encoded_ = Record::IsEncoded(cursor_.database().value());
};

// Batches of images, and their labels, from a database of Datum records.
class DatabaseBatches final : public ImageBatches {
 public:
  explicit DatabaseBatches(const LayerConfig& config)
      : DatabaseBatches(config, config.Get<proto::DataParameter>()) {}

 private:
  DatabaseBatches(const LayerConfig& config, const proto::DataParameter& settings)
      : ImageBatches(config, settings.batch_size(), settings.prefetch()) {
    if (settings.rand_skip() > 0) config.WarnIgnored("rand_skip");
    const auto& transform = config.Get<proto::TransformationParameter>();
    const Colours colours = ColoursOf(transform, settings);
    const std::string path = config.Resolve(RequireSource(settings.source()));
    std::unique_ptr<DatabaseSource> source;
    try {
      source = std::make_unique<DatabaseSource>(path, settings.shuffle(), colours);
    } catch (const Error& error) {
      FailField("source", error.what());
    }
    if (colours != Colours::kAsStored && !source->is_encoded()) {
      config.Warn(transform.force_gray() ? "force_gray" : "force_color",
                  "has no effect on records that are not encoded");
    }
    if (config.training() && config.tops() == 2 && !settings.shuffle())
      WarnIfSorted(source->SampleLabels(), batch_size(), config);
    ReadFrom(std::move(source), config, transform);
  }
};

}  // namespace

void RegisterDataLayer(LayerRegistry& registry) { AddSource<DatabaseBatches>(registry, "Data"); }

}  // namespace crema
