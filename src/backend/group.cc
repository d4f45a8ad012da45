#include "backend/group.h"

#include <deque>

#include "backend/device.h"

namespace crema {
namespace {

// Sums a GPU's arrays in host memory.
class StagedReducer final : public Reducer {
 public:
  StagedReducer(Device& device, std::shared_ptr<Group> group)
      : device_(device), group_(std::move(group)) {}

  void Start(void* data, int64_t count, DType dtype) override {
    std::vector<std::byte>& host =
        started_.emplace_back(data, std::vector<std::byte>(count * SizeOf(dtype))).second;
    device_.Download(host.data(), data, host.size());
    group_->Start(host.data(), count, dtype);
  }

  void Advance() override { group_->Advance(); }

  void Finish() override {
    group_->Finish();
    for (const auto& [data, host] : started_) device_.Upload(data, host.data(), host.size());
    started_.clear();
  }

 private:
  Device& device_;
  std::shared_ptr<Group> group_;
  std::deque<std::pair<void*, std::vector<std::byte>>> started_;
};

// Chooses between the device's own reducer and a StagedReducer when it is first used.
class LateChoice final : public Reducer {
 public:
  LateChoice(Device& device, std::shared_ptr<Group> group)
      : device_(device), group_(std::move(group)) {}

  std::string name() const override { return chosen_ ? chosen_->name() : Reducer::name(); }
  void Start(void* data, int64_t count, DType dtype) override {
    Chosen().Start(data, count, dtype);
  }
  void Advance() override { Chosen().Advance(); }
  void Finish() override { Chosen().Finish(); }

 private:
  Reducer& Chosen() {
    if (!chosen_) chosen_ = device_.TunedReducer(*group_);
    if (!chosen_) chosen_ = std::make_shared<StagedReducer>(device_, group_);
    return *chosen_;
  }

  Device& device_;
  std::shared_ptr<Group> group_;
  std::shared_ptr<Reducer> chosen_;
};

}  // namespace

std::shared_ptr<Reducer> MakeReducer(Device& device, const std::shared_ptr<Group>& group) {
  if (device.is_host()) return group;
  return std::make_shared<LateChoice>(device, group);
}

}  // namespace crema
