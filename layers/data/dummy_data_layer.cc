#include "graph/layer_registry.h"
#include "io/proto/stored_blob.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

// Returns the entry for `top`, from a list that has either one entry for all tops or one for each.
template <class List>
const auto& EntryFor(int top, int tops, const List& list, const char* field) {
  RequireField(list.size() == 1 || list.size() == tops, field,
               "must be given once, or once for each top");
  return list[top % list.size()];
}

// Tops made by fillers. A random filler draws anew in each run. A constant filler fills only once,
// so that the caller can write its top.
class DummyDataLayer final : public SimpleLayer {
 public:
  explicit DummyDataLayer(const LayerConfig& config) {
    config.RequireBottoms(0, 0);
    config.RequireTops(1, LayerConfig::kAny);
    const auto& s = config.Get<proto::DummyDataParameter>();
    const bool old_shape = s.num_size() + s.channels_size() + s.height_size() + s.width_size() > 0;
    RequireField(!old_shape || s.shape().empty(), "shape",
                 "cannot stand beside num, channels, height and width");
    for (int top = 0; top < config.tops(); ++top) {
      const auto entry = [&](const auto& list, const char* field) {
        return EntryFor(top, config.tops(), list, field);
      };
      shapes_.push_back(old_shape ? Shape{entry(s.num(), "num"), entry(s.channels(), "channels"),
                                          entry(s.height(), "height"), entry(s.width(), "width")}
                                  : ShapeOf(entry(s.shape(), "shape")));
      fillers_.push_back(s.data_filler().empty()
                             ? Filler()
                             : Filler(entry(s.data_filler(), "data_filler"), "data_filler"));
    }
  }

  Signature Infer(std::span<const Shape>) const override { return {shapes_}; }

  Traits traits(std::span<const Shape>) const override { return {.is_input = true}; }

  void InitializeTop(Device& device, size_t index, const Tensor& top) const override {
    if (fillers_[index].is_constant()) fillers_[index].Fill(device, top, {});
  }

  void Forward(const Frame& f) const override {
    for (size_t top = 0; top < f.tops.size(); ++top) {
      RunHandle run = f.run;
      run.sequence = run.sequence.Fork(top);
      run.skipped = f.ranks.own * f.tops[top].count();
      if (!fillers_[top].is_constant()) fillers_[top].Fill(f.device, f.tops[top], run);
    }
  }

 private:
  std::vector<Shape> shapes_;
  std::vector<Filler> fillers_;
};

}  // namespace

void RegisterDummyDataLayer(LayerRegistry& registry) { registry.Add<DummyDataLayer>("DummyData"); }

}  // namespace crema
