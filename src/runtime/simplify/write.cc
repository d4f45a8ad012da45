#include <algorithm>
#include <numeric>
#include <set>

#include "core/check.h"
#include "io/files.h"
#include "io/proto/binary_proto.h"
#include "io/proto/prototxt.h"
#include "proto/net.pb.h"
#include "runtime/simplify/simplify.h"

namespace crema::simplify {
namespace {

class UniqueNames {
 public:
  bool Claim(const std::string& name) { return !name.empty() && taken_.insert(name).second; }
  std::string Fresh(const std::string& stem) {
    std::string name = stem;
    int& number = last_numbers_.try_emplace(stem, 1).first->second;
    while (!Claim(name)) name = Text(stem, '_', ++number);
    return name;
  }

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> last_numbers_;
};

// A net that is right for only one batch size must fail for any other. This puts a Reshape with
// every size spelt out after each input.
void PinBatch(Draft& draft) {
  draft.Rewrite([&](const DraftLayer& layer) -> std::optional<Blobs> {
    if (layer.type != "Input" || draft.batch_axis(layer.tops[0]) == Draft::kNoBatch) return {};
    draft.layers.push_back(layer);
    draft.layer_name = layer.name + "/fixed_batch";
    return Blobs{
        draft.Add("Reshape", layer.tops, {{"shape.dim", draft.shape(layer.tops[0]).sizes()}})};
  });
}

// Caffe's outputs are exactly the blobs that no layer reads. An output that is an input or has
// other readers therefore gets a Split, and any other unread blob goes to a Silence.
void ExposeOutputs(Draft& draft) {
  std::vector<int> readers = draft.CountReaders();
  std::set<int> inputs;
  for (const DraftLayer& layer : draft.layers) {
    if (layer.type == "Input") inputs.insert(layer.tops[0]);
  }
  for (Draft::Output& output : draft.outputs) {
    draft.layer_name = output.name;
    if (readers[output.blob] > 1 || inputs.contains(output.blob))
      output.blob = draft.Add("Split", {output.blob});
    draft.blobs[output.blob].name = output.name;
  }
  readers = draft.CountReaders();
  Blobs unread;
  for (const DraftLayer& layer : draft.layers)
    std::ranges::copy_if(layer.tops, std::back_inserter(unread),
                         [&](int top) { return readers[top] == 0; });
  draft.layer_name = "silence";
  if (!unread.empty()) draft.AddWithTops("Silence", unread, 0, {});
}

// Of the layers that ask for one name, the first with weights to learn gets it, since weights are
// found by name. The others have their type appended.
std::vector<std::string> NameLayers(const Draft& draft) {
  UniqueNames unique;
  std::vector<std::string> names(draft.layers.size());
  for (const bool needs_weights : {true, false}) {
    for (size_t i = 0; i < names.size(); ++i) {
      const DraftLayer& layer = draft.layers[i];
      const bool learns = !layer.weights.empty() && layer.learning == Learning::kLearned;
      if (learns == needs_weights && unique.Claim(layer.name)) names[i] = layer.name;
    }
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty()) continue;
    std::string type = draft.layers[i].type;
    for (char& letter : type) letter = static_cast<char>(std::tolower(letter));
    names[i] =
        unique.Fresh(draft.layers[i].name.empty() ? type : draft.layers[i].name + '/' + type);
  }
  return names;
}

// Whether Caffe can run the layer in place, and train it so, on a top of `writer`.
bool MayOverwrite(const DraftLayer& layer, const DraftLayer& writer) {
  const auto is_one_of = [](const DraftLayer& any, std::string_view types) {
    return types.find(' ' + any.type + ' ') != std::string_view::npos;
  };
  const bool is_sum = writer.type == "Eltwise" &&
                      writer.settings->eltwise_param().operation() == proto::EltwiseParameter::SUM;
  return layer.bottoms.size() == 1 && layer.settings->relu_param().negative_slope() >= 0 &&
         is_one_of(layer, " BatchNorm Bias PReLU ReLU ReLU6 Scale ") &&
         (is_sum ||
          is_one_of(writer, " BatchNorm Bias Convolution Deconvolution InnerProduct Scale "));
}

// A blob gets the name that it asks for, or else that of its layer. A top that asks for no name,
// or for its bottom's, is in place if it can be.
std::vector<std::string> NameBlobs(const Draft& draft,
                                   const std::vector<std::string>& layer_names) {
  const std::vector<int> readers = draft.CountReaders();
  std::vector<int> writers(draft.blobs.size()), places(draft.blobs.size());
  std::iota(places.begin(), places.end(), 0);
  Blobs tops;
  for (int i = 0; i < std::ssize(draft.layers); ++i) {
    const DraftLayer& layer = draft.layers[i];
    for (const int top : layer.tops) {
      writers[top] = i;
      tops.push_back(top);
      if (layer.bottoms.empty()) continue;
      const int x = layer.bottoms[0];
      const std::string& wish = draft.blobs[top].name;
      if ((wish.empty() || wish == draft.blobs[x].name) && readers[x] == 1 &&
          MayOverwrite(layer, draft.layers[writers[x]]))
        places[top] = places[x];
    }
  }

  UniqueNames unique;
  std::vector<std::string> names(draft.blobs.size());
  const auto offer = [&](int blob) {
    const std::string& wish = draft.blobs[blob].name;
    if (names[places[blob]].empty() && unique.Claim(wish)) names[places[blob]] = wish;
  };
  for (const DraftLayer& layer : draft.layers) {
    if (layer.type == "Input") offer(layer.tops[0]);
  }
  for (const Draft::Output& output : draft.outputs) offer(output.blob);
  std::for_each(tops.rbegin(), tops.rend(), offer);
  for (const int top : tops) {
    if (names[places[top]].empty()) names[places[top]] = unique.Fresh(layer_names[writers[top]]);
    names[top] = names[places[top]];
  }
  return names;
}

proto::NetParameter MessageOf(const Draft& draft) {
  const std::vector<std::string> layer_names = NameLayers(draft);
  const std::vector<std::string> blob_names = NameBlobs(draft, layer_names);
  proto::NetParameter net;
  if (!draft.name.empty()) net.set_name(draft.name);
  for (size_t i = 0; i < draft.layers.size(); ++i) {
    const DraftLayer& layer = draft.layers[i];
    proto::LayerParameter& settings = *net.add_layer() = *layer.settings;
    settings.set_name(layer_names[i]);
    settings.clear_bottom();
    settings.clear_top();
    for (const int bottom : layer.bottoms) settings.add_bottom(blob_names[bottom]);
    for (const int top : layer.tops) settings.add_top(blob_names[top]);
    while (layer.learning == Learning::kFrozen &&
           settings.param_size() < std::ssize(layer.weights)) {
      proto::ParamSpec& frozen = *settings.add_param();
      frozen.set_lr_mult(0);
      frozen.set_decay_mult(0);
    }
  }
  return net;
}

}  // namespace

int WriteDraft(Draft draft, const std::string& model_path, const std::string& weights_path) {
  draft.DropUnusedLayers();
  if (draft.mixes_samples) PinBatch(draft);
  ExposeOutputs(draft);
  const proto::NetParameter net = MessageOf(draft);
  proto::NetParameter with_weights = net;
  for (int i = 0; i < net.layer_size(); ++i) {
    for (const Array& array : std::exchange(draft.layers[i].weights, {})) {
      proto::BlobProto& blob = *with_weights.mutable_layer(i)->add_blobs();
      blob.mutable_shape()->mutable_dim()->Add(array.shape.begin(), array.shape.end());
      blob.mutable_data()->Add(array.values->begin(), array.values->end());
    }
  }
  PrepareToWrite(model_path);
  PrepareToWrite(weights_path);
  WriteBinaryProto(weights_path, with_weights);  // It is the one that may be too large.
  WritePrototxt(model_path, net);
  return net.layer_size();
}

}  // namespace crema::simplify
