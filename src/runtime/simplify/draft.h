// A net for inference and its weights, while they are being built or rewritten. Each blob is
// written once and known by its number. Names are settled only when the files are written.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/shape.h"

namespace crema {
struct Context;
namespace proto {
class LayerParameter;
}
}  // namespace crema

namespace crema::simplify {

using Integers = std::vector<int64_t>;
using Blobs = std::vector<int>;

// A weight blob. Copies share their values.
struct Array {
  static Array Of(const Shape& shape, std::vector<float> values);
  // Throws, before it allocates, if no weights file could hold so many values.
  static Array Generate(const Shape& shape, const std::function<double(int64_t)>& value_at);
  static Array Filled(const Shape& shape, double value);

  float operator[](int64_t index) const { return (*values)[index]; }

  Shape shape;
  std::shared_ptr<const std::vector<float>> values;
};

// A field of a layer's own block of settings, such as "stride" or "weight_filler.type".
struct Field {
  const char* name;
  std::variant<int64_t, double, std::string, Integers> value;
};
using Fields = std::vector<Field>;

enum class Learning { kFrozen, kLearned };

struct DraftLayer {
  std::string name, type;  // Several layers may ask for one name.
  std::shared_ptr<const proto::LayerParameter> settings;
  Blobs bottoms, tops;
  std::vector<Array> weights;
  Learning learning = Learning::kLearned;
};

struct DraftBlob {
  std::string name;  // If it is empty, the blob is named after a layer.
  Shape shape;
  Shape probe;  // The shape if the batch were twice as large, which reveals the batch axis.
};

class Draft {
 public:
  static constexpr int kNoBatch = -1;
  struct Output {
    std::string name;
    int blob;
  };

  explicit Draft(std::string net_name);

  const Shape& shape(int blob) const { return blobs[blob].shape; }
  int64_t batch_size() const { return batch_.value_or(1); }
  // The axis that grows with the batch, or kNoBatch.
  int batch_axis(int blob) const;

  // These add a layer and return its tops. Add and AddWithTops name it `layer_name`. The layer
  // itself checks its settings and infers the tops' shapes.
  int AddInput(const std::string& blob_name, const Shape& input_shape);
  int Add(const std::string& type, const Blobs& bottoms, const Fields& fields = {},
          std::vector<Array> weights = {}, Learning learning = Learning::kFrozen);
  Blobs AddWithTops(const std::string& type, const Blobs& bottoms, int64_t tops,
                    const Fields& fields);
  // Adds a layer that has these settings, and the name, bottoms, weights and number of tops of
  // `like`.
  Blobs AddLike(DraftLayer like, const proto::LayerParameter& settings);

  // Calls replace(layer) for each layer. `replace` returns nullopt to keep the layer, or else the
  // blobs that take the place of its tops. It may add layers to compute those.
  void Rewrite(const std::function<std::optional<Blobs>(const DraftLayer&)>& replace);
  void DropUnusedLayers();
  // Counts, for each blob, its uses as a bottom or as an output.
  std::vector<int> CountReaders() const;

  // Records that a layer picks or combines values along this axis. If that is the batch, the net is
  // right for the present batch size only.
  void NoteWorkAlong(int blob, int axis) { mixes_samples |= axis == batch_axis(blob); }
  bool takes_any_batch() const { return !mixes_samples && fits_larger_batch_; }
  // Gives each input the shape that `choose` returns for it, and infers the others again.
  void ReshapeInputs(const std::function<Shape(const DraftBlob&)>& choose);
  // Whether the two drafts differ in nothing but their inputs' shapes.
  bool HasLayersOf(const Draft& other) const;

  std::string name, layer_name;
  std::vector<DraftLayer> layers;
  std::deque<DraftBlob> blobs;
  std::vector<Output> outputs;
  bool mixes_samples = false;

 private:
  void Infer(const DraftLayer& layer);

  std::shared_ptr<const Context> context_;
  std::optional<int64_t> batch_;  // The first axis of the first input.
  int64_t weight_values_ = 0;
  bool fits_larger_batch_ = true;
};

}  // namespace crema::simplify
