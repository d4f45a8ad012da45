#include <algorithm>

#include "core/shuffle.h"
#include "io/formats/hdf5_file.h"
#include "io/formats/hdf5_rows.h"
#include "io/lists.h"
#include "layers/data/record_batches.h"
#include "ops/host_batch.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

// The bytes that may hold one file's rows. Its datasets take from kBudget in turn, but each is
// allowed at least kLeastBudget.
constexpr size_t kBudget = 128 << 20, kLeastBudget = 16 << 20;

// Returns a row's shape without its axes of size 1, which do not affect the order of its values.
std::vector<int64_t> RowSizes(const Shape& dataset) {
  std::vector<int64_t> sizes = dataset.With(0, 1).sizes();
  std::erase(sizes, 1);
  return sizes;
}

// Each top is a batch of rows from the dataset with its name, in a list of files. Shuffling orders
// the files, and the rows within each.
class Hdf5Batches final : public RecordBatches {
 public:
  explicit Hdf5Batches(const LayerConfig& config)
      : RecordBatches(config.Get<proto::HDF5DataParameter>().batch_size()),
        names_(config.top_names()),
        batches_(names_.size()),
        gathered_(names_.size()) {
    config.RequireBottoms(0, 0);
    config.RequireTops(1, LayerConfig::kAny);
    const auto& settings = config.Get<proto::HDF5DataParameter>();
    shuffles_ = settings.shuffle();
    const std::string list = config.Resolve(RequireSource(settings.source()));
    for (const std::string& path : ReadFileList(list)) AddFile(path);
    Require(total_ > 0, list, ": its files have no rows");
  }

  std::vector<Shape> shapes() const override { return shapes_; }
  int64_t CountRecords() override { return total_; }

  // Caffe too has read its first file by the time that the net is built.
  void Open(const Frame& f) override {
    if (readers_.empty()) TurnTo(Locate(0, f.run.sequence).part, f.tops[0].dtype);
  }

  void Deliver(const Frame& f) override {
    for (size_t i = 0; i < batches_.size(); ++i) batches_[i].Forward(f.device, f.tops[i]);
  }

 private:
  struct Part {
    std::string path;
    int64_t rows;
  };
  struct Place {
    int64_t part, row;
  };

  void AddFile(const std::string& path) {
    const Hdf5File file = Hdf5File::Open(path);
    const Shape first = file.ShapeOf(names_[0]);
    for (size_t i = 0; i < names_.size(); ++i) {
      const Shape shape = file.ShapeOf(names_[i]);
      Require(shape.num_axes() > 0, path, ": ", Quoted(names_[i]), " has no axes");
      Require(shape[0] == first[0], path, ": ", Quoted(names_[i]), " has ", shape[0], " rows, but ",
              Quoted(names_[0]), " has ", first[0]);
      if (parts_.empty()) shapes_.push_back(shape.With(0, batch_size()));
      Require(RowSizes(shape) == RowSizes(shapes_[i]), path, ": ", Quoted(names_[i]), " has shape ",
              shape, ", which does not match ", parts_.empty() ? path : parts_[0].path);
    }
    parts_.push_back({path, first[0]});
    total_ += first[0];
  }

  // Returns the file and the row of record number `serial`, counted from 0 over all epochs.
  Place Locate(uint64_t serial, const Random& random) {
    const uint64_t epoch = serial / total_, count = parts_.size();
    auto row = static_cast<int64_t>(serial % total_);
    for (uint64_t turn = epoch * count;; ++turn) {
      const int64_t part = shuffles_ ? part_order_.At(turn, std::ssize(parts_), random)
                                     : static_cast<int64_t>(turn % count);
      const int64_t rows = parts_[part].rows;
      if (row < rows) return {part, shuffles_ ? row_order_.At(row, rows, random.Fork(turn)) : row};
      row -= rows;
    }
  }

  // Reads all the tops' rows from one file before it opens the next.
  void StageBatch(const Frame& f, uint64_t first) override {
    const DType dtype = f.tops[0].dtype;
    std::vector<std::byte*> ends;
    for (size_t i = 0; i < names_.size(); ++i) {
      gathered_[i].resize(shapes_[i].count() * SizeOf(dtype));
      ends.push_back(gathered_[i].data());
    }
    std::vector<Place> places(batch_size());
    for (size_t i = 0; i < places.size(); ++i) places[i] = Locate(first + i, f.run.sequence);
    for (auto place = places.begin(); place != places.end();) {
      TurnTo(place->part, dtype);
      std::vector<int64_t> rows;
      for (; place != places.end() && place->part == current_part_; ++place)
        rows.push_back(place->row);
      for (size_t i = 0; i < names_.size(); ++i) ends[i] = readers_[i].Read(rows, ends[i]);
    }
    for (size_t i = 0; i < names_.size(); ++i) {
      batches_[i].Stage(f.device, shapes_[i], dtype, [&](const Tensor& rows) {
        std::ranges::copy(gathered_[i], rows.as<std::byte>());
      });
    }
  }

  // Opens file number `part`. As in Caffe, a file that was rewritten before its turn gives its new
  // values.
  void TurnTo(int64_t part, DType dtype) {
    if (!readers_.empty() && part == current_part_) return;
    readers_.clear();
    const auto& [path, rows] = parts_[part];
    const FileVersion version = FileVersion::Of(path);
    std::vector<Hdf5Rows> readers;
    size_t budget = kBudget;
    for (size_t i = 0; i < names_.size(); ++i) {
      const Hdf5Rows& reader = readers.emplace_back(
          path, names_[i], Hdf5Rows::Options{dtype, shuffles_, std::max(budget, kLeastBudget)});
      Require(reader.shape()[0] == rows && RowSizes(reader.shape()) == RowSizes(shapes_[i]), path,
              ": ", Quoted(names_[i]), " has changed its shape to ", reader.shape(),
              " since the net was built");
      budget -= std::min(budget, reader.held_bytes());
    }
    Require(FileVersion::Of(path) == version, path, ": has changed while it was being read");
    readers_ = std::move(readers);
    current_part_ = part;
  }

  std::vector<std::string> names_;
  std::vector<HostBatch> batches_;
  std::vector<std::vector<std::byte>> gathered_;
  std::vector<Shape> shapes_;
  std::vector<Part> parts_;
  int64_t total_ = 0, current_part_ = 0;
  bool shuffles_;
  EpochOrder part_order_, row_order_;
  std::vector<Hdf5Rows> readers_;  // A reader of the current file for each top.
};

}  // namespace

void RegisterHdf5DataLayer(LayerRegistry& registry) {
  AddSource<Hdf5Batches>(registry, "HDF5Data");
}

}  // namespace crema
