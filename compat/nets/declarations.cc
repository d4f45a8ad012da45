// The members of caffe::Net that only report what its prototxt declares.
#include "caffe/net.hpp"
#include "compat/messages.h"
#include "compat/nets/named_net.h"

namespace caffe {

template <typename Dtype>
void Net<Dtype>::NoteDeclarations() {
  const crema::Model& model = net_->model();
  const crema::proto::NetParameter& declared = net_->definition().message;
  debug_info_ = declared.debug_info();
  has_params_lr_.resize(model.weights.size());
  has_params_decay_.resize(model.weights.size());
  vector<int> first_places(model.weights.size(), -1);
  for (const crema::Node& node : model.graph.nodes) {
    layer_need_backward_.push_back(node.backward() || declared.force_backward());
    vector<bool>& needs = bottom_need_backward_.emplace_back();
    for (const crema::Operand& bottom : node.bottoms) needs.push_back(bottom.gradient);

    const auto& specs = model.layers[node.layer].settings->param();
    for (int i = 0; i < std::ssize(node.weights); ++i) {
      const int id = node.weights[i].id, place = static_cast<int>(param_owners_.size());
      const auto& spec = i < specs.size() ? specs[i] : crema::proto::ParamSpec::default_instance();
      param_owners_.push_back(first_places[id]);
      if (first_places[id] < 0) first_places[id] = place;
      param_display_names_.push_back(spec.name().empty() ? crema::Text(i) : spec.name());
      if (!spec.name().empty()) param_names_index_.emplace(spec.name(), place);
      // Caffe sets the lr_mult of running statistics to 0, as if the prototxt had given it.
      if (spec.has_lr_mult() || !model.weights[id].learned) has_params_lr_[id] = true;
      if (spec.has_decay_mult()) has_params_decay_[id] = true;
    }
  }
}

template <typename Dtype>
void Net<Dtype>::FilterNet(const NetParameter& param, NetParameter* filtered) {
  const auto state = detail::Converted<crema::proto::NetState>(param.state());
  NetParameter result = param;
  result.clear_layer();
  for (const LayerParameter& layer : param.layer()) {
    crema::Require(layer.include().empty() || layer.exclude().empty(),
                   crema::LayerSubject(layer.name()), "has both include and exclude rules");
    if (crema::IsSelected(detail::Converted<crema::proto::LayerParameter>(layer), state))
      *result.add_layer() = layer;
  }
  filtered->Swap(&result);
}

template <typename Dtype>
bool Net<Dtype>::StateMeetsRule(const NetState& state, const NetStateRule& rule,
                                const string& /*layer_name*/) {
  crema::proto::LayerParameter layer;
  *layer.add_include() = detail::Converted<crema::proto::NetStateRule>(rule);
  return crema::IsSelected(layer, detail::Converted<crema::proto::NetState>(state));
}

template void Net<float>::NoteDeclarations();
template void Net<double>::NoteDeclarations();
template void Net<float>::FilterNet(const NetParameter&, NetParameter*);
template void Net<double>::FilterNet(const NetParameter&, NetParameter*);
template bool Net<float>::StateMeetsRule(const NetState&, const NetStateRule&, const string&);
template bool Net<double>::StateMeetsRule(const NetState&, const NetStateRule&, const string&);

}  // namespace caffe
