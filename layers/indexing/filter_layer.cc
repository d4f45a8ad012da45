#include "graph/layer_registry.h"
#include "layers/indexing/indexed_rows.h"

namespace crema {
namespace {

class Selection final : public Operation {
 public:
  std::vector<Shape> ChooseShapes(const Frame& f) override {
    const Tensor& selector = f.bottoms.back();
    VisitReal(selector.dtype, [&]<class T>() {
      std::vector<T> selected(selector.count()), indices;
      f.device.Download(selected.data(), selector.data, selector.bytes());
      for (size_t i = 0; i < selected.size(); ++i) {
        if (selected[i] != 0) indices.push_back(static_cast<T>(i));
      }
      indices_ = {
          memory_.Reserve(f.device, selector.bytes()), {std::ssize(indices)}, selector.dtype};
      if (!indices.empty()) f.device.Upload(indices_.data, indices.data(), indices_.bytes());
    });
    return f.TopsWithRows(indices_.count());
  }

  void Forward(const Frame& f) override {
    for (int i = 0; i < std::ssize(f.tops); ++i) GatherRows(f, f.bottoms[i], indices_, f.tops[i]);
  }

  void Backward(const Frame& f) override {
    for (int i = 0; i < std::ssize(f.tops); ++i) {
      ScatterRows(f, f.bottoms[i], indices_, f.top_diffs[i], f.bottom_diffs[i]);
    }
  }

 private:
  Buffer memory_;
  Tensor indices_;  // The indices of the selected samples.
};

// Each top has those samples of its bottom for which the last bottom, the selector, is not 0. The
// host reads the selector, since it decides the shapes of later layers.
class FilterLayer final : public Layer {
 public:
  explicit FilterLayer(const LayerConfig& config) : tops_(config.tops()) {
    config.RequireBottoms(2, LayerConfig::kAny);
    config.RequireTops(config.bottoms() - 1, config.bottoms() - 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& selector = bottoms.back();
    Require(selector.num_axes() > 0 && selector.count(1) == 1,
            "the selector needs one value for each sample, but has shape ", selector);
    for (const Shape& x : bottoms) {
      Require(x.num_axes() > 0 && x[0] == selector[0], "the selector is for ", selector[0],
              " samples, but a bottom has shape ", x);
    }
    return {{bottoms.begin(), bottoms.end() - 1}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {.backward_bottoms = Reads::kNone,
            .backward_tops = Reads::kNone,
            .differentiable_bottoms = tops_,
            .chooses_shapes = true};
  }

  std::unique_ptr<Operation> Prepare(const Frame&) const override {
    return std::make_unique<Selection>();
  }

 private:
  int tops_;
};

}  // namespace

void RegisterFilterLayer(LayerRegistry& registry) { registry.Add<FilterLayer>("Filter"); }

}  // namespace crema
