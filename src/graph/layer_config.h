#pragma once

#include <climits>
#include <string>
#include <string_view>
#include <vector>

namespace google::protobuf {
class Descriptor;
class Message;
}  // namespace google::protobuf

namespace crema {
namespace proto {
class LayerParameter;
}
struct Context;
struct Origin;

// A layer's entry in a prototxt. It spares each layer the headers of the whole schema.
class LayerConfig {
 public:
  static constexpr int kAny = INT_MAX;

  // What it refers to must outlive it.
  LayerConfig(const proto::LayerParameter& layer, bool training, const Origin& origin,
              bool warns = true, const Context* context = nullptr)
      : layer_(layer), training_(training), warns_(warns), origin_(origin), context_(context) {}

  // The block of settings with this type, or its defaults: Get<proto::ReLUParameter>().
  template <class Settings>
  const Settings& Get() const {
    return static_cast<const Settings&>(Find(Settings::descriptor()));
  }

  const proto::LayerParameter& message() const { return layer_; }
  const std::string& name() const;
  bool training() const { return training_; }
  int bottoms() const;
  int tops() const;
  std::vector<std::string> top_names() const;
  // The net's, for a user's layer, which is written for one type and device. Null outside a net.
  const Context* context() const { return context_; }

  void RequireBottoms(int least, int most) const;
  void RequireTops(int least, int most) const;
  void RequireOneToOne() const;

  // Where a path that the settings name is found.
  std::string Resolve(const std::string& path) const;
  // Says, as Resolve does, that the layer goes on to need more than its prototxt. An outline
  // forgives a failure from then on.
  void NoteOutsideNeed() const { has_outside_need_ = true; }
  bool has_outside_need() const { return has_outside_need_; }

  // The message begins with the field, as for FailField.
  void Warn(std::string_view field, std::string_view message) const;
  // Warns that a field, which Caffe too accepts and ignores, has no effect here.
  void WarnIgnored(std::string_view field) const;
  // Does that for each block of settings that is given, and that Get was never asked for.
  void WarnOfUnreadSettings() const;
  // Says that the layer reads its blocks from message(), so none is known to be unread.
  void NoteReadsMessage() const { reads_message_ = true; }

 private:
  const google::protobuf::Message& Find(const google::protobuf::Descriptor* type) const;

  const proto::LayerParameter& layer_;
  bool training_, warns_;
  mutable bool has_outside_need_ = false, reads_message_ = false;
  const Origin& origin_;
  const Context* context_;
  mutable std::vector<const google::protobuf::Descriptor*> read_;
};

}  // namespace crema
