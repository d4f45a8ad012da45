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

// A layer's entry in a prototxt. A layer reads its settings through this class, so that it need not
// include the headers of the whole schema.
class LayerConfig {
 public:
  static constexpr int kAny = INT_MAX;

  // `layer`, `origin` and `context` must outlive this object.
  LayerConfig(const proto::LayerParameter& layer, bool training, const Origin& origin,
              bool warns = true, const Context* context = nullptr)
      : layer_(layer), training_(training), warns_(warns), origin_(origin), context_(context) {}

  // Returns the block of settings that has this type, as in Get<proto::ReLUParameter>(). A block
  // that the prototxt leaves out has its defaults.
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
  // The net's context, or null outside a net. Only users' layers need it, because each of them is
  // written for one type and device.
  const Context* context() const { return context_; }

  void RequireBottoms(int least, int most) const;
  void RequireTops(int least, int most) const;
  void RequireOneToOne() const;

  // Returns where the file that the settings call `path` is found.
  std::string Resolve(const std::string& path) const;
  // Records that the layer is about to need a file or a module. Resolve records that too. If the
  // layer fails after this call, Model::Outline leaves its shapes unknown and does not throw.
  void NoteOutsideNeed() const { has_outside_need_ = true; }
  bool has_outside_need() const { return has_outside_need_; }

  // Logs a warning at the field's line. The field's name is put before the message.
  void Warn(std::string_view field, std::string_view message) const;
  // Warns that a field, which Caffe too accepts and ignores, has no effect here.
  void WarnIgnored(std::string_view field) const;
  // Warns of each block of settings that the prototxt gives and the layer never read with Get.
  void WarnOfUnreadSettings() const;
  // Records that the layer reads message() itself, which turns off WarnOfUnreadSettings.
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
