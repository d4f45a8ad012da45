#include "solvers/parallel/gradient_all_reduce.h"

#include <algorithm>
#include <set>

#include "backend/launch.h"
#include "ops/copy.h"
#include "solvers/parallel/gradient_all_reduce_kernel.h"

namespace crema {
namespace {

// A bucket is large enough to use the network's full bandwidth, and small enough that little is
// left to send when Backward ends.
constexpr int64_t kBucketValues = 1 << 20;

}  // namespace

GradientAllReduce::GradientAllReduce(Net& net)
    : net_(net),
      device_(*net.context().device),
      ranks_(net.context().ranks()),
      dtype_(RealOf(net.context().dtype)),
      users_(net.model().weights.size()) {
  const Model& model = net.model();
  std::set<int, std::greater<>> learning, observing;
  for (const Node& node : model.graph.nodes) {
    for (const auto [id, gradient] : node.weights) {
      if (gradient) learning.insert(id);
      users_[id] += gradient;
      if (node.traits.updates_weights && !model.weights[id].learned) observing.insert(id);
    }
  }
  for (const int id : learning) {
    if (gradients_.empty() || gradients_.back().count >= kBucketValues) gradients_.emplace_back();
    Add(gradients_.back(), id);
  }
  for (const int id : observing) Add(statistics_, id);
  packed_ = Buffer(device_, count_ * SizeOf(dtype_));
}

void GradientAllReduce::Add(Bucket& bucket, int weight) {
  if (bucket.parts.empty()) bucket.offset = count_;
  bucket.parts.push_back({weight, count_});
  count_ += net_.model().weights[weight].blob->count();
  bucket.count = count_ - bucket.offset;
}

Tensor GradientAllReduce::Own(const Bucket& bucket, const Part& part) const {
  Blob& blob = *net_.model().weights[part.weight].blob;
  return {(bucket.holds_gradients ? blob.diff() : blob.data()).WriteDevice(), blob.shape(), dtype_};
}

void* GradientAllReduce::Packed(int64_t offset) const {
  return packed_.as<std::byte>() + offset * SizeOf(dtype_);
}

void GradientAllReduce::Send(const Bucket& bucket) {
  for (const Part& part : bucket.parts)
    Map(device_, Divided{ranks_.count}, {Packed(part.offset)}, Own(bucket, part));
  if (bucket.count > 0) ranks_.reducer->Start(Packed(bucket.offset), bucket.count, dtype_);
}

void GradientAllReduce::Unpack(const Bucket& bucket) {
  for (const Part& part : bucket.parts) {
    const Tensor own = Own(bucket, part);
    Copy(device_, {Packed(part.offset), own.shape, dtype_}, own);
  }
}

// Broadcasts by means of an all-reduce, to which every rank but rank 0 contributes zeros.
void GradientAllReduce::ShareWeights() {
  for (const Weight& weight : net_.model().weights) {
    Storage& data = weight.blob->data();
    if (ranks_.own > 0) device_.Zero(data.WriteDevice(), data.bytes());
    ranks_.reducer->Start(data.WriteDevice(), weight.blob->count(), dtype_);
  }
  ranks_.reducer->Finish();
}

void GradientAllReduce::SendLossAndStatistics(double* loss) {
  const Tensor total{loss, {}, DType::kFloat64};
  Map(device_, Divided{ranks_.count}, total, total);
  ranks_.reducer->Start(loss, 1, DType::kFloat64);
  Send(statistics_);
}

void GradientAllReduce::UnpackAll() {
  ranks_.reducer->Finish();
  for (const Bucket& bucket : gradients_) Unpack(bucket);
  Unpack(statistics_);
}

void GradientAllReduce::Backward(const float* loss_scale, double* loss) {
  SendLossAndStatistics(loss);
  // A weight's gradient is complete once Backward has passed every step that adds to it.
  std::vector<int> waiting = users_;
  auto next = gradients_.begin();
  net_.plans().Backward(loss_scale, {}, [&](const Plan::Step& step) {
    for (const auto [id, gradient] : step.node.weights) waiting[id] -= gradient;
    const auto is_whole = [&](const Part& part) { return waiting[part.weight] == 0; };
    for (; next != gradients_.end() && std::ranges::all_of(next->parts, is_whole); ++next) {
      device_.JoinSideStream();
      Send(*next);
    }
    ranks_.reducer->Advance();
  });
  UnpackAll();
}

void GradientAllReduce::AfterBackward(double* loss) {
  SendLossAndStatistics(loss);
  for (const Bucket& bucket : gradients_) Send(bucket);
  UnpackAll();
}

void GradientAllReduce::AverageStatistics() {
  Send(statistics_);
  ranks_.reducer->Finish();
  Unpack(statistics_);
}

}  // namespace crema
