#include "solvers/weights/weight_average.h"

#include <algorithm>
#include <cmath>

#include "backend/launch.h"
#include "ops/copy.h"
#include "proto/solver.pb.h"
#include "runtime/weights/weights_file.h"
#include "solvers/weights/weight_average_kernel.h"

namespace crema {

WeightAverage::WeightAverage(float decay, Net& training) : decay_(decay), training_(training) {
  for (const Weight& weight : training.model().weights) {
    blobs_.push_back(std::make_shared<Blob>(training.context().device, weight.blob->shape(),
                                            weight.blob->dtype()));
  }
}

// Net::ShareWeightsWith checks the shapes, and reveals which weights correspond. The test net then
// gets its own Blob objects back, since a program may hold pointers to them.
void WeightAverage::ShareWith(Net& test) {
  std::vector<Weight>& weights = test.mutable_model().weights;
  const std::vector<Weight> own = weights;
  const std::vector<Weight>& trained = training_.model().weights;
  test.ShareWeightsWith(training_);
  for (size_t id = 0; id < weights.size(); ++id) {
    if (weights[id].blob == own[id].blob) continue;
    const auto source = std::ranges::find(trained, weights[id].blob, &Weight::blob);
    weights[id].blob = own[id].blob;
    readers_.push_back({own[id].blob, static_cast<size_t>(source - trained.begin())});
  }
  SetBegun(has_begun_);
}

void WeightAverage::SetBegun(bool has_begun) {
  has_begun_ = has_begun;
  for (const auto& [blob, weight] : readers_)
    blob->data().Share(
        (has_begun ? blobs_[weight] : training_.model().weights[weight].blob)->data());
}

void WeightAverage::Update() {
  Device& device = *training_.context().device;
  steps_ = has_begun_ ? steps_ + 1 : 1;
  const double share = (1 - decay_) / (1 - std::pow(decay_, steps_));
  for (size_t id = 0; id < blobs_.size(); ++id) {
    const Blob& blob = *training_.model().weights[id].blob;
    const Tensor weights{const_cast<void*>(blob.data().ReadDevice()), blob.shape(), blob.dtype()};
    void* average = blobs_[id]->data().WriteDevice();
    if (!has_begun_) {
      Copy(device, weights, {average});
      continue;
    }
    VisitReal(blob.dtype(), [&]<class T>() {
      ForEach(device, blob.count(),
              FollowWeights<T>{weights.as<T>(), static_cast<T*>(average), T(share)});
    });
  }
  if (!has_begun_) SetBegun(true);
}

void WeightAverage::Save(const std::string& path) const {
  std::vector<Weight>& weights = training_.mutable_model().weights;
  std::vector<std::shared_ptr<Blob>> lent = blobs_;
  const auto exchange = [&] {
    for (size_t id = 0; id < lent.size(); ++id) std::swap(weights[id].blob, lent[id]);
  };
  exchange();
  try {
    SaveWeights(training_, path);
  } catch (...) {
    exchange();
    throw;
  }
  exchange();
}

void WeightAverage::Store(proto::SolverState& state) const {
  if (!has_begun_) return;
  state.set_averaged_steps(steps_);
  for (const std::shared_ptr<Blob>& blob : blobs_) blob->Store(*state.add_averaged());
}

void WeightAverage::Load(const proto::SolverState& state) {
  const int count = state.averaged_size();
  Require(count == 0 || count == std::ssize(blobs_), "has ", count,
          " averaged blobs, but this net needs ", blobs_.size());
  for (int id = 0; id < count; ++id) {
    blobs_[id]->Load(state.averaged(id));
    Require(blobs_[id]->IsFinite(), "its averaged weights are not finite");
  }
  steps_ = state.averaged_steps();
  Require(count == 0 || steps_ > 0, "its average covers no steps");
  SetBegun(count > 0);
}

void WeightAverage::TakeOver(const WeightAverage& other) {
  const auto shape_of = [](const std::shared_ptr<Blob>& blob) { return blob->shape(); };
  if (!std::ranges::equal(blobs_, other.blobs_, {}, shape_of, shape_of)) return;
  blobs_ = other.blobs_;
  steps_ = other.steps_;
  SetBegun(other.has_begun_);
}

}  // namespace crema
