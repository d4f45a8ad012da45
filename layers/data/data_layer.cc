#include "core/shuffle.h"
#include "io/db/database.h"
#include "layers/data/image_batches.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

class DatabaseSource final : public ImageSource {
 public:
  DatabaseSource(std::string path, bool shuffles, Colours colours)
      : path_(std::move(path)), database_(DatabaseReader::Open(path_)), colours_(colours) {
    if (!shuffles) return;
    do {
      keys_.emplace_back(database_->key());
    } while (database_->Next());
  }

  bool is_encoded() const { return is_encoded_; }
  int64_t Count() override { return keys_.empty() ? database_->Count() : std::ssize(keys_); }

  Job Fetch(uint64_t serial, const Random& random) override {
    keys_.empty() ? WalkTo(serial) : database_->Seek(keys_[order_.At(serial, Count(), random)]);

    auto [bytes, copy] = database_->ValueForLater();
    return {Name(), [copy = std::move(copy), this] { return Record::Parse(copy(), colours_); },
            is_encoded_ ? Job::kWorthAThread : bytes};
  }

  // The first label of each of the first records, and then of the last.
  std::vector<double> SampleLabels() {
    std::vector<double> labels;
    size_t bytes = 0;
    const auto note = [&] {
      bytes += database_->value().size();
      labels.push_back(Record::FirstLabel(database_->value()));
    };
    do {
      note();
    } while (labels.size() < kLabelsToJudgeOrder && bytes < kBytesToJudgeOrder &&
             database_->Next());
    database_->SeekLast();
    note();
    database_->Next();
    return labels;
  }

 private:
  static constexpr size_t kBytesToJudgeOrder = 64 << 20;

  std::string Name() const { return path_ + ": record \"" + std::string(database_->key()) + '"'; }

  void WalkTo(uint64_t serial) {
    if (serial == serial_ + 1) {
      database_->Next();
    } else if (serial != serial_) {
      const uint64_t count = Count();
      for (; serial_ % count != serial % count; ++serial_) database_->Next();
    }
    serial_ = serial;
  }

  std::string path_;
  std::unique_ptr<DatabaseReader> database_;
  Colours colours_;
  bool is_encoded_ = Record::IsEncoded(database_->value());
  uint64_t serial_ = 0;            // Of the current record, if they come in order.
  std::vector<std::string> keys_;  // If they are shuffled.
  EpochOrder order_;
};

Colours ColoursOf(const proto::TransformationParameter& transform, bool forces_colour) {
  RequireField(!transform.force_gray() || !forces_colour, "force_gray",
               "cannot stand beside force_color");
  return transform.force_gray() ? Colours::kGrey
         : forces_colour        ? Colours::kColour
                                : Colours::kAsStored;
}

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
    const Colours colours =
        ColoursOf(transform, transform.force_color() || settings.force_encoded_color());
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
