#include <array>
#include <optional>

#include "graph/data_source.h"
#include "ops/host_batch.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

// Batches of samples and labels, which cycle through arrays that the caller gives.
class MemoryBatches final : public DataSource {
 public:
  explicit MemoryBatches(const LayerConfig& config) {
    config.RequireBottoms(0, 0);
    config.RequireTops(2, 2);
    const auto& s = config.Get<proto::MemoryDataParameter>();
    const auto size = [](const char* field, uint32_t value) -> int64_t {
      return FieldInRange(field, value, 1, INT_MAX);
    };
    shapes_[0] = {size("batch_size", s.batch_size()), size("channels", s.channels()),
                  size("height", s.height()), size("width", s.width())};
    shapes_[1] = {s.batch_size(), 1, 1, 1};
  }

  std::vector<Shape> shapes() const override { return {shapes_.begin(), shapes_.end()}; }

  bool TakeArrays(std::span<const float> samples, std::span<const float> labels) override {
    Require(!labels.empty() && labels.size() % shapes_[0][0] == 0, "its ", labels.size(),
            " labels are not whole batches of ", shapes_[0][0]);
    Require(samples.size() == labels.size() * shapes_[0].count(1), labels.size(), " samples have ",
            labels.size() * shapes_[0].count(1), " values, not ", samples.size());
    arrays_[0].assign(samples.begin(), samples.end());
    arrays_[1].assign(labels.begin(), labels.end());
    first_run_.reset();
    return true;
  }

  void Stage(const Frame& f, uint64_t run) override {
    Require(!arrays_[1].empty(), "has no data: a program must give it arrays first");
    first_run_ = std::min(first_run_.value_or(run), run);
    const uint64_t batch = ((run - *first_run_) * f.ranks.count + f.ranks.own) %
                           (arrays_[1].size() / shapes_[1].count());
    for (size_t i = 0; i < shapes_.size(); ++i) {
      batches_[i].Stage(f.device, shapes_[i], f.tops[i].dtype, [&](const Tensor& rows) {
        VisitReal(rows.dtype, [&]<class T>() {
          std::copy_n(&arrays_[i][batch * rows.count()], rows.count(), rows.as<T>());
        });
      });
    }
  }

  void Deliver(const Frame& f) override {
    for (size_t i = 0; i < batches_.size(); ++i) batches_[i].Forward(f.device, f.tops[i]);
  }

 private:
  std::array<Shape, 2> shapes_;
  std::array<std::vector<float>, 2> arrays_;
  std::array<HostBatch, 2> batches_;
  std::optional<uint64_t> first_run_;  // The first run that used these arrays.
};

}  // namespace

void RegisterMemoryDataLayer(LayerRegistry& registry) {
  AddSource<MemoryBatches>(registry, "MemoryData");
}

}  // namespace crema
