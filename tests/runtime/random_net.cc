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
    for (int blocks = 2 + Below(4); blocks > 0; --blocks) AddBlock();
    AddHead();

    const std::string head =
        (training ? kTraining : "") + (OneIn(2) ? kForceBackward : "") + InputText("x", net.input);
    net.text = head + Write(/*in_place=*/false);
    net.in_place_text = head + Write(/*in_place=*/true);
    for (size_t id = 1; id < blobs_.size(); ++id) net.hidden.push_back(Text('b', id));
    return net;
  }

 private:
  // A blob, and the layer that makes it.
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
    const int id = Below(std::ssize(blobs_));
    return blobs_[id].keeps_size ? id : id + 1;
  }

  void AddConvolution(int from) {
    const int64_t inputs = blobs_[from].channels;
    const int64_t outputs = OneIn(2) ? inputs : 2 + Below(8);
    const int64_t groups = outputs == inputs && OneIn(4) ? inputs : 1;
    const int pad = Below(2);
    const bool bias = OneIn(2);
    std::string params;
    if (OneIn(3)) {
      params = Text("param { name: 'w", inputs, '_', outputs, '_', groups, '_', pad, "' }");
    } else if (OneIn(3)) {
      params = bias ? "param { lr_mult: 0 } param { lr_mult: 0 }" : "param { lr_mult: 0 }";
    }
    Add("Convolution", {from},
        Text("convolution_param { num_output: ", outputs, " kernel_size: ", 2 * pad + 1,
             " pad: ", pad, " group: ", groups, " bias_term: ", bias, " } ", params),
        outputs);
  }

  // Each part of the chain that fusion looks for, or not.
  void AddChain(int from) {
    OneIn(4) ? void(Add("TanH", {from})) : AddConvolution(from);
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
    if (!OneIn(3)) {
      Add("ReLU", {last()}, Text("relu_param { negative_slope: ", 0.25 * (Below(4) - 1), " }"));
    }
  }

  void AddBlock() {
    AddChain(OneIn(4) ? AnyBlob() : last());
    const int x = last();
    switch (Below(20)) {
      case 0:
        Add("Pooling", {x}, "pooling_param { pool: AVE kernel_size: 3 pad: 1 }");
        break;
      case 1: {
        const int other = AnyBlob();
        Add("Concat", {other, x}, "", blobs_[x].channels + blobs_[other].channels);
        break;
      }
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
        Add("Deconvolution", {x}, "convolution_param { num_output: 3 kernel_size: 3 pad: 1 }", 3);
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
        Add("Axpy", {Add("Pooling", {x}, "pooling_param { pool: AVE global_pooling: true }"), x,
                     PeerOf(x)});
        blobs_[last() - 1].keeps_size = false;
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
    for (int id = 1; id <= last(); ++id) {
      const Made& made = blobs_[id];
      std::string bottoms;
      for (const int bottom : made.bottoms) bottoms += names[bottom] + ' ';
      const bool reuses = in_place && !IsReadAfter(made.bottoms[0], id);
      names.push_back(reuses ? names[made.bottoms[0]] : Text('b', id));
      text += LayerText(Text("layer", id), made.type, bottoms, names.back(), made.settings);
    }
    return text;
  }

  Random random_;
  uint64_t draws_ = 0;
  std::vector<Made> blobs_;
};

}  // namespace

RandomNet RandomNet::Draw(uint64_t seed, bool training) { return NetDrawer(seed).Draw(training); }

}  // namespace crema::testing
