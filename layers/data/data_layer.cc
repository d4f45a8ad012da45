#include <algorithm>
#include <optional>

#include "graph/layer_registry.h"
#include "io/database.h"
#include "layers/data/prefetcher.h"
#include "layers/data/transformer.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

constexpr uint32_t kMaxPrefetch = 64;

// Batches of images, and their labels, from a database of Datum records that it reads in order,
// round and round. Pass number n always gets batch number n.
class DataLayer final : public Layer {
 public:
  explicit DataLayer(const LayerConfig& config)
      : settings_(config.Get<proto::DataParameter>()), has_labels_(config.tops() == 2) {
    config.RequireBottoms(0, 0);
    config.RequireTops(1, 2);
    RequireField(settings_.batch_size() > 0, "batch_size", "must be positive");
    RequireField(!settings_.source().empty(), "source", "is missing");
    if (settings_.rand_skip() > 0) config.WarnIgnored("rand_skip");
    try {
      database_.emplace(config.Resolve(settings_.source()));
    } catch (const Error& error) {
      FailField("source", error.what());
    }
    transformer_.emplace(config, settings_.batch_size(), Blamed([&] { return ReadRecord(); }));
  }

  Signature Infer(std::span<const Shape>) const override {
    Signature signature{{transformer_->batch_shape()}};
    if (has_labels_) signature.tops.push_back({settings_.batch_size()});
    return signature;
  }

  void Prepare(const Frame& f) override { transformer_->Prepare(f.device); }

  void Stage(const Frame& f, uint64_t pass) override {
    if (!prefetcher_ || pass != next_pass_) StartAt(pass, f);
    batch_ = prefetcher_->Next();
    next_pass_ = pass + 1;
  }

  void Forward(const Frame& f) override { transformer_->Unpack(batch_, f); }

 private:
  void StartAt(uint64_t pass, const Frame& f) {
    prefetcher_.reset();
    const uint64_t size = database_->size(), wanted = pass * settings_.batch_size();
    for (; serial_ % size != wanted % size; ++serial_) database_->Next();
    serial_ = wanted;
    prefetcher_.emplace(
        f.device, std::clamp(settings_.prefetch(), 1U, kMaxPrefetch), transformer_->batch_bytes(),
        [this, random = f.pass.sequence](std::byte* batch) { Fill(random, batch); });
  }

  void Fill(const Random& random, std::byte* batch) {
    for (int64_t index = 0; index < settings_.batch_size(); ++index, ++serial_) {
      Blamed([&] { transformer_->Pack(ReadRecord(), random.Fork(serial_), index, batch); });
      database_->Next();
    }
  }

  // The current record. It points into datum_.
  Image ReadRecord() {
    const std::string_view bytes = database_->value();
    Require(bytes.size() <= INT_MAX && datum_.ParseFromArray(bytes.data(), std::ssize(bytes)),
            "is not a Datum");
    Require(!datum_.encoded(), "is an encoded image, which crema does not read");
    const Shape shape{datum_.channels(), datum_.height(), datum_.width()};
    const bool are_bytes = !datum_.data().empty();
    const int64_t count = are_bytes ? std::ssize(datum_.data()) : datum_.float_data_size();
    Require(count == shape.count() && count > 0, "has shape ", shape, ", but ", count, " values");
    const void* floats = datum_.float_data().data();
    return {shape, are_bytes, are_bytes ? datum_.data().data() : floats, datum_.label()};
  }

  // Names the current record in any Error that `body` throws.
  template <class Body>
  std::invoke_result_t<Body> Blamed(Body body) const {
    try {
      return body();
    } catch (const Error& error) {
      Fail(database_->path(), ": record ", Quoted(database_->key()), ": ", error.what());
    }
  }

  proto::DataParameter settings_;
  bool has_labels_;
  std::optional<Transformer> transformer_;
  uint64_t next_pass_ = 0;
  const std::byte* batch_ = nullptr;

  // These are the prefetcher's alone while it runs.
  std::optional<DatabaseReader> database_;
  uint64_t serial_ = 0;  // Of the current record, counted over all epochs.
  proto::Datum datum_;
  std::optional<Prefetcher> prefetcher_;  // Last, so that it stops first.
};

}  // namespace

void RegisterDataLayer(LayerRegistry& registry) { registry.Add<DataLayer>("Data"); }

}  // namespace crema
