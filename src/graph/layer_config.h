#pragma once

#include <climits>
#include <string>

namespace google::protobuf {
class Descriptor;
class Message;
}  // namespace google::protobuf

namespace crema {
namespace proto {
class LayerParameter;
}

// A layer's entry in a prototxt. It spares each layer the headers of the whole schema.
class LayerConfig {
 public:
  static constexpr int kAny = INT_MAX;

  // `file` holds the entry. Both arguments must outlive the config.
  LayerConfig(const proto::LayerParameter& layer, bool training, const std::string& file)
      : layer_(layer), training_(training), file_(file) {}

  // The block of settings with this type, or its defaults: Get<proto::ReLUParameter>().
  template <class Settings>
  const Settings& Get() const {
    return static_cast<const Settings&>(Find(Settings::descriptor()));
  }

  bool training() const { return training_; }
  int bottoms() const;
  int tops() const;

  void RequireBottoms(int least, int most) const;
  void RequireTops(int least, int most) const;
  void RequireOneToOne() const;

  // Where a path that the settings name is found.
  std::string Resolve(const std::string& path) const;

 private:
  const google::protobuf::Message& Find(const google::protobuf::Descriptor* type) const;

  const proto::LayerParameter& layer_;
  bool training_;
  const std::string& file_;
};

}  // namespace crema
