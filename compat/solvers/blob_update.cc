#include "compat/solvers/blob_update.h"

#include "ops/copy.h"
#include "proto/solver.pb.h"

namespace caffe::detail {
namespace {

const crema::UpdateRule& DescentWithNoDecay() {
  static const crema::UpdateRule rule = crema::UpdateRule::PlainDescent({});
  return rule;
}

}  // namespace

// A rule's kernel also subtracts its step from the weights, so it is given a copy of them.
void BlobUpdate::TransformDiff(const crema::UpdateRule& rule, crema::Blob& blob,
                               const Operands& operands) {
  if (blob.count() == 0) return;
  void* copy = weights_.Reserve(*device_, blob.data().bytes());
  crema::Copy(*device_, {const_cast<void*>(blob.data().ReadDevice()), blob.shape(), blob.dtype()},
              {copy});
  Apply(rule, blob, copy, operands);
}

void BlobUpdate::ScaleDiff(crema::Blob& blob, double factor) {
  TransformDiff(DescentWithNoDecay(), blob, {.rate = factor});
}

void BlobUpdate::SubtractDiff(crema::Blob& blob) {
  if (blob.count() > 0) Apply(DescentWithNoDecay(), blob, blob.data().WriteDevice(), {});
}

void BlobUpdate::Apply(const crema::UpdateRule& rule, crema::Blob& blob, void* weights,
                       const Operands& operands) {
  const auto upload = [&](crema::Buffer& buffer, const void* host, size_t bytes) {
    device_->Upload(buffer.Reserve(*device_, bytes), host, bytes);
  };
  const crema::StepState state{.iteration = operands.iteration, .rate = operands.rate};
  upload(state_, &state, sizeof state);
  void* diff = blob.diff().WriteDevice();
  crema::VisitReal(blob.dtype(), [&]<class T>() {
    using Segment = crema::Segment<T>;
    std::vector<Segment> segments;
    for (int64_t first = 0; first < blob.count(); first += Segment::kMaxSize) {
      const auto part = [&](void* array) {
        return array ? static_cast<T*>(array) + first : nullptr;
      };
      segments.push_back(
          {.weights = part(weights),
           .diff = part(diff),
           .history = {part(operands.history[0]), part(operands.history[1])},
           .size = static_cast<int>(std::min<int64_t>(blob.count() - first, Segment::kMaxSize)),
           .lr_mult = 1,
           .decay_mult = operands.decay_mult});
    }
    upload(segments_, segments.data(), segments.size() * sizeof(Segment));
    rule.apply({*device_, blob.dtype(), segments_.data(), std::ssize(segments),
                state_.as<crema::StepState>(), /*sums=*/nullptr});
  });
}

}  // namespace caffe::detail
