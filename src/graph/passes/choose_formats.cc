#include <algorithm>
#include <map>
#include <tuple>

#include "backend/convert.h"
#include "graph/passes/passes.h"

namespace crema {
namespace {

class Conversion final : public Operation, public OperationDescriptor {
 public:
  std::unique_ptr<Operation> Prepare(const Frame&) const override {
    return std::make_unique<Conversion>();
  }
  void Forward(const Frame& f) override {
    Convert(f.device, f.bottoms[0], {f.tops[0].dtype, f.tops[0].layout}, f.tops[0]);
  }
  void Backward(const Frame& f) override {
    Convert(f.device, f.top_diffs[0], {f.bottoms[0].dtype, f.bottoms[0].layout}, f.bottom_diffs[0]);
  }
};

class FormatChooser {
 public:
  FormatChooser(Graph& graph, DType dtype, bool channels_last)
      : graph_(graph),
        narrow_(dtype),
        exposed_format_{RealOf(dtype)},
        channels_last_(channels_last) {}

  void Run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      Format format = Choose(node);
      for (Operand& bottom : node.bottoms) {
        const bool is_image = graph_.values[bottom.id].shape.num_axes() > 2;
        bottom.id = Converted(bottom, is_image ? format : Format{format.dtype}, node);
      }
      if (node.traits.layouts == Layouts::kAnyToNchw) format.layout = Layout::kNchw;
      std::vector<Node> exports;
      for (int& top : node.tops) {
        if (!graph_.values[top].exposed || format == exposed_format_) {
          graph_.values[top].format = format;
          continue;
        }
        const int exposed = std::exchange(top, AddCopy(top, format));
        graph_.values[exposed].format = exposed_format_;
        exports.push_back(MakeConversion({top, node.backward()}, exposed, node));
      }
      graph_.nodes.push_back(std::move(node));
      std::ranges::move(exports, std::back_inserter(graph_.nodes));
    }
  }

 private:
  Format Choose(const Node& node) const {
    // With two axes or fewer, the layouts coincide.
    const bool on_images =
        !node.bottoms.empty() && graph_.values[node.bottoms[0].id].shape.num_axes() > 2;
    bool any_channels_last = false;
    bool all_narrow = !node.bottoms.empty();
    for (const Operand& bottom : node.bottoms) {
      const Value& value = graph_.values[bottom.id];
      any_channels_last |= value.format.layout == Layout::kChannelsLast;
      all_narrow &= value.format.dtype == narrow_;
    }
    const Traits& traits = node.traits;
    Format format = exposed_format_;
    if (traits.types == Types::kNarrow || (traits.types == Types::kAny && all_narrow)) {
      format.dtype = narrow_;
    }
    if (channels_last_ && on_images &&
        (traits.layouts == Layouts::kChannelsLast ||
         (traits.layouts != Layouts::kNchw && any_channels_last))) {
      format.layout = Layout::kChannelsLast;
    }
    return format;
  }

  // Returns the bottom's value in `format`, adding a conversion if necessary. All readers that want
  // the same format share one copy.
  int Converted(const Operand& bottom, Format format, const Node& reader) {
    if (graph_.values[bottom.id].format == format) return bottom.id;
    const auto [entry, is_new] = conversions_.try_emplace(
        std::tuple(bottom.id, format.dtype, format.layout), graph_.nodes.size());
    if (is_new) graph_.nodes.push_back(MakeConversion(bottom, AddCopy(bottom.id, format), reader));
    Node& conversion = graph_.nodes[entry->second];
    conversion.bottoms[0].gradient |= bottom.gradient;
    return conversion.tops[0];
  }

  int AddCopy(int id, Format format) {
    const Value& value = graph_.values[id];
    graph_.values.push_back({.name = value.name,
                             .source = value.source,
                             .shape = value.shape,
                             .format = format,
                             .quantization = value.quantization});
    return static_cast<int>(graph_.values.size()) - 1;
  }

  Node MakeConversion(const Operand& from, int to, const Node& cause) const {
    return {.name = "convert:" + graph_.values[to].name,
            .layer = cause.layer,
            .descriptor = std::make_shared<Conversion>(),
            .traits = {.backward_bottoms = Reads::kNone,
                       .backward_tops = Reads::kNone,
                       .takes_strides = true},
            .bottoms = {from},
            .tops = {to},
            .is_conversion = true};
  }

  Graph& graph_;
  DType narrow_;
  Format exposed_format_;
  bool channels_last_;
  std::map<std::tuple<int, DType, Layout>, size_t> conversions_;
};

}  // namespace

void ChooseFormats(Graph& graph, DType dtype, bool channels_last) {
  FormatChooser(graph, dtype, channels_last).Run();
}

}  // namespace crema
