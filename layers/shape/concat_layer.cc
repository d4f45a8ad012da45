#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/shape/copy_rows_kernel.h"
#include "proto/shape.pb.h"

namespace crema {
namespace {

// Joins the bottoms along one axis.
class ConcatLayer final : public Layer {
 public:
  explicit ConcatLayer(const LayerConfig& config) {
    config.RequireBottoms(1, LayerConfig::kAny);
    config.RequireTops(1, 1);
    const auto& settings = config.Get<proto::ConcatParameter>();
    RequireField(!settings.has_axis() || !settings.has_concat_dim(), "concat_dim",
                 "cannot stand beside axis");
    axis_ = settings.has_concat_dim() ? int64_t{settings.concat_dim()} : settings.axis();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& first = bottoms[0];
    const int axis = first.Axis(axis_);
    int64_t total = 0;
    for (const Shape& other : bottoms) {
      Require(other.rank() == first.rank() && other.With(axis, first[axis]) == first,
              "its bottoms may differ only in axis ", axis, ", but have shapes ", first, " and ",
              other);
      total += other[axis];
    }
    return {{first.With(axis, total)}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kAny, Types::kAny, Reads::kNone, Reads::kNone};
  }

  void Forward(const Frame& f) override {
    ForEachPart(f, [&]<class T>(size_t i, int64_t rows, int64_t start, int64_t length) {
      ForEachRow(f.device, rows, length,
                 CopyRows<T>{length,
                             f.bottoms[i].as<T>(),
                             length,
                             {f.tops[0].as<T>() + start},
                             f.tops[0].count() / rows});
    });
  }

  void Backward(const Frame& f) override {
    ForEachPart(f, [&]<class T>(size_t i, int64_t rows, int64_t start, int64_t length) {
      if (!f.bottom_diffs[i]) return;
      ForEachRow(f.device, rows, length,
                 CopyRows<T>{length, f.top_diffs[0].as<T>() + start, f.tops[0].count() / rows,
                             f.bottom_diffs[i].as<T>(), length});
    });
  }

 private:
  // In memory, the top is `rows` rows, and each bottom fills a run of every row.
  template <class Visit>
  void ForEachPart(const Frame& f, Visit visit) const {
    const Tensor& top = f.tops[0];
    const int axis = top.shape.Axis(axis_);
    int64_t rows = top.shape.count(0, axis);
    if (top.layout == Layout::kChannelsLast && axis > 0) {
      rows = (axis == 1 ? top.count() : rows) / top.shape[1];
    }
    VisitType(top.dtype, [&]<class T>() {
      int64_t start = 0;
      for (size_t i = 0; i < f.bottoms.size(); ++i) {
        const int64_t length = f.bottoms[i].count() / rows;
        visit.template operator()<T>(i, rows, start, length);
        start += length;
      }
    });
  }

  int64_t axis_;
};

}  // namespace

void RegisterConcatLayer(LayerRegistry& registry) { registry.Add<ConcatLayer>("Concat"); }

}  // namespace crema
