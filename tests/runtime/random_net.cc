#include "tests/runtime/random_net.h"

#include <algorithm>

#include "tests/support/nets.h"

namespace crema::testing {
namespace {

// Every block keeps the image's height and width, so any two blobs can be joined.
class NetDrawer {
 public:
  explicit NetDrawer(uint64_t seed) : random_(seed) {}

  RandomNet Draw(bool training) {
    RandomNet net;
    net.input = {2 + Below(2), 1 + Below(5), 3 + Below(5), 3 + Below(5)};
    blobs_.push_back({.channels = net.input[1]});
    for (int blocks = 2 + Below(5); blocks > 0; --blocks) AddBlock();
    AddHead();

    const std::string head =
        (training ? kTraining : "") + (OneIn(2) ? kForceBackward : "") + InputText("x", net.input);
    net.text = head + Write(/*in_place=*/false);
    net.in_place_text = head + Write(/*in_place=*/true);
    for (size_t id = 1; id < blobs_.size(); ++id) net.hidden.push_back(Text('b', id));
    net.layers = static_cast<int>(
        std::ranges::count_if(blobs_, [](const Made& made) { return !made.type.empty(); }));
    return net;
  }

 private:
  // A blob, and the layer that makes it. With no type, it is a further top of the layer before.
  struct Made {
    std::string type, settings;
    std::vector<int> bottoms;
    int64_t channels;
    bool keeps_size = true;
  };

  int Below(int64_t bound) { return static_cast<int>(random_.Bits(draws_++) % bound); }
  bool OneIn(int odds) { return Below(odds) == 0; }
  int last() const { return static_cast<int>(blobs_.size()) - 1; }

  int Add(const char* type, const std::vector<int>& bottoms, const std::string& settings = "",
          int64_t channels = 0) {
    const bool blocks_gradient = bottoms.size() == 1 && OneIn(25);
    blobs_.push_back({type, settings + (blocks_gradient ? " propagate_down: false" : ""), bottoms,
                      channels > 0 ? channels : blobs_[bottoms[0]].channels});
    return last();
  }

  int PeerOf(int id) {
    std::vector<int> peers;
    for (int other = 0; other <= id; ++other) {
      if (blobs_[other].keeps_size && blobs_[other].channels == blobs_[id].channels)
        peers.push_back(other);
    }
    return peers[Below(std::ssize(peers))];
  }

  int AnyBlob() {
    int id = Below(std::ssize(blobs_));
    while (!blobs_[id].keeps_size) ++id;
    return id;
  }
  int RecentBlob() {
    int id = std::max(0, last() - Below(5));
    while (!blobs_[id].keeps_size) ++id;
    return id;
  }

  // For a blob that is not an image of the usual size.
  int AddOdd(const char* type, const std::vector<int>& bottoms, const std::string& settings) {
    Add(type, bottoms, settings);
    blobs_.back().keeps_size = false;
    return last();
  }

  int AddConcat(const std::vector<int>& parts) {
    int64_t channels = 0;
    for (const int part : parts) channels += blobs_[part].channels;
    return channels > kMostChannels ? parts.back() : Add("Concat", parts, "", channels);
  }

  // Returns the first of its two tops.
  int AddSlice(int whole, int64_t first_channels) {
    Add("Slice", {whole}, Text("slice_param { slice_point: ", first_channels, " }"),
        first_channels);
    blobs_.push_back({.channels = blobs_[whole].channels - first_channels});
    return last() - 1;
  }

  void AddActivation(int x) {
    switch (Below(10)) {
      case 0:
        return void(Add("PReLU", {x}, OneIn(3) ? "prelu_param { channel_shared: true }" : ""));
      case 1:
        return void(Add(OneIn(2) ? "Sigmoid" : "Swish", {x}));
      case 2:
        return void(Add("ReLU6", {x}));
      case 3:
        return void(Add("Clip", {x}, "clip_param { min: -0.3 max: 0.6 }"));
      default:
        Add("ReLU", {x}, Text("relu_param { negative_slope: ", 0.25 * (Below(4) - 1), " }"));
    }
  }

  int AddConvolution(int from, int64_t outputs = 0) {
    const int64_t inputs = blobs_[from].channels;
    if (outputs == 0) outputs = OneIn(2) ? inputs : 2 + Below(OneIn(3) ? 20 : 8);
    const int64_t groups = outputs == inputs && OneIn(4) ? inputs : 1;
    const int pad = Below(2);
    const bool bias = OneIn(2);
    const char* type = OneIn(4) ? "Deconvolution" : "Convolution";
    std::string params;
    if (OneIn(3)) {
      params = Text("param { name: '", type, inputs, '_', outputs, '_', groups, '_', pad, "' }");
    } else if (OneIn(3)) {
      params = bias ? "param { lr_mult: 0 } param { lr_mult: 0 }" : "param { lr_mult: 0 }";
    }
    return Add(type, {from},
               Text("convolution_param { num_output: ", outputs, " kernel_size: ", 2 * pad + 1,
                    " pad: ", pad, " group: ", groups, " bias_term: ", bias, " } ", params),
               outputs);
  }

  // Each part of the chain that fusion looks for, or not.
  void AddChain(int from) {
    if (!OneIn(5)) from = OneIn(5) ? Add("TanH", {from}) : AddConvolution(from);
    from = from == last() ? from : Add("Scale", {from});
    if (!OneIn(3)) {
      // A large eps keeps a nearly constant channel from magnifying rounding errors.
      Add("BatchNorm", {last()},
          Text("batch_norm_param { eps: 0.1 ", OneIn(3) ? "use_global_stats: true" : "", " }"));
    }
    if (!OneIn(3)) {
      const bool bias = OneIn(2), frozen = OneIn(4);
      Add("Scale", {last()},
          Text("scale_param { bias_term: ", bias, " } ", frozen ? "param { lr_mult: 0 }" : ""));
    }
    if (OneIn(2)) {
      const int peer = PeerOf(last());
      Add("Eltwise", OneIn(2) ? std::vector{last(), peer} : std::vector{peer, last()});
    }
    if (!OneIn(3)) AddActivation(last());
  }

  // Inception's branches, each perhaps taken twice or from further back.
  void AddBranches(int x) {
    std::vector<int> parts;
    for (int count = 2 + Below(3); count > 0; --count) {
      if (OneIn(3)) {
        parts.push_back(RecentBlob());
        continue;
      }
      OneIn(4) ? void(Add("Pooling", {x}, "pooling_param { pool: MAX kernel_size: 3 pad: 1 }"))
               : AddChain(x);
      parts.push_back(last());
    }
    if (OneIn(3)) parts = {parts.back(), AddConcat({parts[0], parts[1]})};
    AddConcat(parts);
  }

  // DenseNet's blob grows, and each step reads all that came before.
  void AddDenseBlock(int x) {
    for (int steps = 2 + Below(2); steps > 0; --steps) {
      AddActivation(Add("BatchNorm", {x}, "batch_norm_param { eps: 0.1 scale_bias: true }"));
      const int added = AddConvolution(last(), 1 + Below(5));
      x = AddConcat(OneIn(4) ? std::vector{added, x} : std::vector{x, added});
    }
  }

  // A dual path network adds to some of the channels, and appends others.
  void AddDualPath(int x) {
    const int64_t width = 1 + Below(9);
    int sum = AddSlice(AddConvolution(x, width + 2), width), dense = sum + 1;
    for (int steps = 1 + Below(3); steps > 0; --steps) {
      AddActivation(AddConcat({sum, dense}));
      const int part = AddSlice(AddConvolution(last(), width + 1 + Below(3)), width);
      sum = Add("Eltwise", {sum, part});
      dense = AddConcat({dense, part + 1});
    }
    AddConcat({sum, dense});
  }

  // Each part is changed, perhaps in place, and they are joined either way round.
  void AddSwap(int x) {
    if (blobs_[x].channels < 2) return;
    int left = AddSlice(x, 1 + Below(blobs_[x].channels - 1)), right = left + 1;
    for (int* part : {&left, &right}) {
      if (OneIn(3)) continue;
      OneIn(2) ? AddActivation(*part) : AddChain(*part);
      *part = last();
    }
    AddConcat(OneIn(2) ? std::vector{left, right} : std::vector{right, left});
  }

  // Squeeze and excitation.
  void AddGate(int x) {
    AddOdd("Pooling", {x}, "pooling_param { pool: AVE global_pooling: true }");
    AddOdd("Sigmoid", {last()}, "");
    if (OneIn(2)) return void(Add("Axpy", {last(), x, PeerOf(x)}));
    Add("Scale", {x, AddOdd("Flatten", {last()}, "")}, "scale_param { axis: 0 }");
    if (OneIn(2)) Add("Eltwise", {last(), PeerOf(x)});
  }

  // The batch is doubled, viewed in another shape, and halved again.
  void AddBatchViews(int x) {
    AddOdd("Concat", {x, PeerOf(x)}, "concat_param { axis: 0 }");
    AddOdd("Reshape", {last()}, "reshape_param { shape { dim: 0 dim: 0 dim: 0 dim: -1 } }");
    if (OneIn(2)) AddOdd("TanH", {last()}, "");
    Add("Slice", {last()}, "slice_param { axis: 0 }");
    blobs_.push_back({.channels = blobs_[x].channels});
    if (OneIn(2)) Add("Eltwise", {last() - 1, last()});
  }

  void AddBlock() {
    AddChain(OneIn(4) ? AnyBlob() : last());
    const int x = last();
    switch (Below(12)) {
      case 0:
      case 1:
        return AddBranches(x);
      case 2:
        return AddDenseBlock(x);
      case 3:
        return AddDualPath(x);
      case 4:
        return AddSwap(x);
      case 5:
        return AddGate(x);
      case 6:
        return AddBatchViews(x);
      default:
        return AddLoneLayer();
    }
  }

  void AddLoneLayer() {
    const int x = last();
    switch (Below(20)) {
      case 0:
        Add("Pooling", {x}, "pooling_param { pool: AVE kernel_size: 3 pad: 1 }");
        break;
      case 1:
        AddConcat({AnyBlob(), x});
        break;
      case 2:
        Add("Eltwise", {x, PeerOf(x)}, "eltwise_param { operation: PROD }");
        break;
      case 3:
        Add("Eltwise", {x, PeerOf(x), x}, "eltwise_param { coeff: [0.5, -1, 2] }");
        break;
      case 4:
        Add("Dropout", {x});
        break;
      case 5:
        Add("Softmax", {x});
        break;
      case 6:
        blobs_[x].settings += " loss_weight: 0.125";
        break;
      case 7:
        Add(OneIn(2) ? "PReLU" : "Bias", {x});
        break;
      case 8:
        Add(OneIn(2) ? "Sigmoid" : "ELU", {x});
        break;
      case 9:
        Add("LRN", {x},
            Text("lrn_param { local_size: 3 ", OneIn(2) ? "norm_region: WITHIN_CHANNEL }" : "}"));
        break;
      case 10:
        AddConcat({x, AddConvolution(x)});
        break;
      case 11:
        Add("SeparableConvolution", {x},
            "convolution_param { num_output: 4 kernel_size: 2 pad_mode: SAME }", 4);
        break;
      case 12:
        Add("Crop", {Add("Upsample", {x}, "upsample_param { scale: 2 }"), x},
            "crop_param { offset: 1 }");
        blobs_[last() - 1].keeps_size = false;
        break;
      case 13:
        Add("ShuffleChannel", {Add("Tile", {x}, "tile_param { tiles: 2 }", 2 * blobs_[x].channels)},
            "shuffle_channel_param { group: 2 }");
        break;
      case 14:
        Add("Normalize", {x},
            "norm_param { across_spatial: false channel_shared: false eps: 0.1 }");
        break;
      case 15:
        Add("Split", {x});
        blobs_.push_back({.channels = blobs_[x].channels});
        break;
      case 16:
        Add("BatchNorm", {x}, "batch_norm_param { eps: 0.1 scale_bias: true }");
        break;
      default:
        break;
    }
  }

  void AddHead() {
    const int doubled =
        Add("Concat", {last(), last()}, Text("concat_param { axis: ", Below(4), " }"));
    Add("Pooling", {doubled}, "pooling_param { pool: MAX kernel_size: 2 stride: 2 }");
    Add("Pooling", {last()}, "pooling_param { pool: AVE global_pooling: true }");
    Add("InnerProduct", {last()}, "inner_product_param { num_output: 3 } loss_weight: 1");
  }

  bool IsReadAfter(int id, int reader) const {
    return std::any_of(blobs_.begin() + reader + 1, blobs_.end(), [&](const Made& later) {
      return std::ranges::count(later.bottoms, id) > 0;
    });
  }

  std::string Write(bool in_place) const {
    std::vector<std::string> names = {"x"};
    std::string text;
    for (int id = 1, layer = 1; id <= last(); ++id) {
      const Made& made = blobs_[id];
      std::string bottoms;
      for (const int bottom : made.bottoms) bottoms += names[bottom] + ' ';
      const bool reuses = in_place && !IsReadAfter(made.bottoms[0], id);
      std::string tops =
          names.emplace_back(reuses ? std::string(names[made.bottoms[0]]) : Text('b', id));
      while (id < last() && blobs_[id + 1].type.empty())
        tops += ' ' + names.emplace_back(Text('b', ++id));
      text += LayerText(Text("layer", layer++), made.type, bottoms, tops, made.settings);
    }
    return text;
  }

  static constexpr int64_t kMostChannels = 64;

  Random random_;
  uint64_t draws_ = 0;
  std::vector<Made> blobs_;
};

}  // namespace

RandomNet RandomNet::Draw(uint64_t seed, bool training) { return NetDrawer(seed).Draw(training); }

}  // namespace crema::testing
