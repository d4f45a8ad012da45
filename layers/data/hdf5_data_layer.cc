#include <optional>

#include "core/shuffle.h"
#include "io/hdf5_file.h"
#include "io/lists.h"
#include "layers/data/host_batch.h"
#include "layers/data/source_layer.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

// Each top is a batch of rows from the dataset with its name, in a list of files. Shuffling orders
// the files, and the rows within each.
class Hdf5DataLayer final : public SourceLayer {
 public:
  explicit Hdf5DataLayer(const LayerConfig& config)
      : SourceLayer(config.Get<proto::HDF5DataParameter>().batch_size()),
        names_(config.top_names()),
        batches_(names_.size()) {
    config.RequireBottoms(0, 0);
    config.RequireTops(1, LayerConfig::kAny);
    const auto& settings = config.Get<proto::HDF5DataParameter>();
    shuffles_ = settings.shuffle();
    const std::string list = config.Resolve(RequireSource(settings.source()));
    for (const std::string& path : ReadFileList(list)) AddFile(path);
    Require(total_ > 0, list, ": its files have no rows");
  }

  Signature Infer(std::span<const Shape>) const override { return {shapes_}; }
  int64_t CountRecords() override { return total_; }

  void Forward(const Frame& f) override {
    for (size_t i = 0; i < batches_.size(); ++i) batches_[i].Forward(f.device, f.tops[i]);
  }

 private:
  struct Part {
    std::string path;
    int64_t rows;
  };
  // Adjacent rows of one file.
  struct Run {
    int64_t part, first, count;
  };

  void AddFile(const std::string& path) {
    const Hdf5File file = Hdf5File::Open(path);
    const Shape first = file.ShapeOf(names_[0]);
    for (size_t i = 0; i < names_.size(); ++i) {
      const Shape shape = file.ShapeOf(names_[i]);
      Require(shape.rank() > 0, path, ": ", Quoted(names_[i]), " has no axes");
      Require(shape[0] == first[0], path, ": ", Quoted(names_[i]), " has ", shape[0], " rows, but ",
              Quoted(names_[0]), " has ", first[0]);
      if (parts_.empty()) shapes_.push_back(shape.With(0, batch_size()));
      Require(shape.With(0, batch_size()) == shapes_[i], path, ": ", Quoted(names_[i]),
              " has shape ", shape, ", which does not match ",
              parts_.empty() ? path : parts_[0].path);
    }
    parts_.push_back({path, first[0]});
    total_ += first[0];
  }

  // Where the record that comes after `serial` others is.
  Run Locate(uint64_t serial, const Random& random) {
    const uint64_t epoch = serial / total_, count = parts_.size();
    auto row = static_cast<int64_t>(serial % total_);
    for (uint64_t turn = epoch * count;; ++turn) {
      const int64_t part = shuffles_ ? part_order_.At(turn, std::ssize(parts_), random)
                                     : static_cast<int64_t>(turn % count);
      const int64_t rows = parts_[part].rows;
      if (row < rows)
        return {part, shuffles_ ? row_order_.At(row, rows, random.Fork(turn)) : row,
                shuffles_ ? 1 : rows - row};
      row -= rows;
    }
  }

  void StageBatch(const Frame& f, uint64_t first) override {
    std::vector<Run> runs;
    for (int64_t done = 0; done < batch_size(); done += runs.back().count) {
      runs.push_back(Locate(first + done, f.pass.sequence));
      runs.back().count = std::min(runs.back().count, batch_size() - done);
    }
    for (size_t i = 0; i < names_.size(); ++i) {
      batches_[i].Stage(f.device, shapes_[i], f.tops[i].dtype, [&](Tensor rows) {
        for (const Run& run : runs) {
          rows.shape = rows.shape.With(0, run.count);
          Opened(run.part).ReadRows(names_[i], run.first, rows);
          rows.data = rows.as<std::byte>() + rows.bytes();
        }
      });
    }
  }

  const Hdf5File& Opened(int64_t part) {
    if (!file_ || part != open_part_) file_ = Hdf5File::Open(parts_[part].path);
    open_part_ = part;
    return *file_;
  }

  std::vector<std::string> names_;
  std::vector<HostBatch> batches_;
  std::vector<Shape> shapes_;
  std::vector<Part> parts_;
  int64_t total_ = 0, open_part_ = 0;
  bool shuffles_;
  EpochOrder part_order_, row_order_;
  std::optional<Hdf5File> file_;
};

}  // namespace

void RegisterHdf5DataLayer(LayerRegistry& registry) { registry.Add<Hdf5DataLayer>("HDF5Data"); }

}  // namespace crema
