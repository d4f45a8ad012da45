#include <optional>

#include "graph/layer_registry.h"
#include "io/files.h"
#include "io/formats/hdf5_file.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

// Adds each batch of its bottoms to the datasets "data" and "label", with at least four axes.
class Hdf5OutputLayer final : public SimpleLayer {
 public:
  explicit Hdf5OutputLayer(const LayerConfig& config)
      : path_(config.Get<proto::HDF5OutputParameter>().file_name()) {
    config.RequireBottoms(2, 2);
    config.RequireTops(0, 0);
    RequireField(!path_.empty(), "file_name", "is missing");
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    Require(
        bottoms[0].num_axes() > 0 && bottoms[1].num_axes() > 0 && bottoms[0][0] == bottoms[1][0],
        "its bottoms need the same number of samples, but have shapes ", bottoms[0], " and ",
        bottoms[1]);
    return {};
  }

  Traits traits(std::span<const Shape>) const override {
    return {.differentiable_bottoms = 0, .runs_on_host = true, .writes_files = true};
  }

  void Forward(const Frame& f) const override {
    Require(f.ranks.count == 1, "cannot be in a net that several ranks train");
    if (!file_) {
      PrepareToWrite(path_);
      file_ = Hdf5File::Create(path_, path_);
    }
    for (const int i : {0, 1}) {
      Tensor rows = f.bottoms[i];
      std::vector<std::byte> host(rows.bytes());
      f.device.Download(host.data(), rows.data, host.size());
      rows.data = host.data();
      while (rows.shape.num_axes() < 4) rows.shape = rows.shape.Append(1);
      file_->Append(i == 0 ? "data" : "label", rows);
    }
    file_->Flush();
  }

 private:
  std::string path_;
  // The file is created at the first run, and stays open through every later plan.
  mutable std::optional<Hdf5File> file_;
};

}  // namespace

void RegisterHdf5OutputLayer(LayerRegistry& registry) {
  registry.Add<Hdf5OutputLayer>("HDF5Output");
}

}  // namespace crema
