#include "caffe/sgd_solvers.hpp"

#include "compat/mode.h"
#include "compat/nets/named_net.h"
#include "compat/solvers/driver.h"

namespace caffe {
namespace {

// Returns a weight blob, after taking note of whatever the program has written to it.
template <typename Dtype>
crema::Blob& WeightBlob(Net<Dtype>& net, int id) {
  const auto& weights = net.named()->weights();
  crema::Require(id >= 0 && id < std::ssize(weights), "the net has ", weights.size(),
                 " learnable blobs, and none with the number ", id);
  detail::AwaitProgram(weights[id]->device());
  weights[id]->NoticeWrites();
  return weights[id]->blob();
}

}  // namespace

template <typename Dtype>
void SGDSolver<Dtype>::ApplyUpdate() {
  detail::SolverDriver<Dtype>& driver = this->driver();
  if (driver.is_stock()) return Solver<Dtype>::ApplyUpdate();
  crema::Require(!this->param_.larc(), "larc is not implemented for a subclass of a solver");
  driver.Current();
  const Dtype rate = this->GetLearningRate();
  driver.LogRate(rate);
  ClipGradients();
  const int count = static_cast<int>(this->net_->learnable_params().size());
  for (int id = 0; id < count; ++id) {
    Normalize(id);
    Regularize(id);
    ComputeUpdateValue(id, rate);
  }
  for (int id = 0; id < count; ++id) driver.blob_update().SubtractDiff(WeightBlob(*this->net_, id));
  driver.EndUpdate();
}

template <typename Dtype>
void SGDSolver<Dtype>::ClipGradients() {
  const double limit = this->param_.clip_gradients();
  if (limit < 0) return;
  const auto& weights = this->net_->learnable_params();
  double squares = 0;
  for (const Blob<Dtype>* blob : weights) squares += blob->sumsq_diff();
  const double norm = std::sqrt(squares);
  for (int id = 0; norm > limit && id < std::ssize(weights); ++id)
    this->driver().blob_update().ScaleDiff(WeightBlob(*this->net_, id), limit / norm);
}

template <typename Dtype>
void SGDSolver<Dtype>::Normalize(int param_id) {
  const int runs = this->param_.iter_size();
  if (runs > 1)
    this->driver().blob_update().ScaleDiff(WeightBlob(*this->net_, param_id), 1.0 / runs);
}

template <typename Dtype>
void SGDSolver<Dtype>::Regularize(int param_id) {
  const SolverParameter& param = this->param_;
  if (param.weight_decay() == 0 && param.l1_decay() == 0 && param.l2_decay() == 0 &&
      !param.has_clip_value())
    return;
  crema::proto::SolverParameter settings;
  settings.set_regularization_type(param.regularization_type());
  settings.set_weight_decay(param.weight_decay());
  settings.set_l1_decay(param.l1_decay());
  settings.set_l2_decay(param.l2_decay());
  if (param.has_clip_value()) settings.set_clip_value(param.clip_value());
  crema::Blob& blob = WeightBlob(*this->net_, param_id);
  this->driver().blob_update().TransformDiff(
      crema::UpdateRule::PlainDescent(settings), blob,
      {.decay_mult = this->net_->params_weight_decay()[param_id]});
}

template <typename Dtype>
void SGDSolver<Dtype>::ApplyRule(const char* rule, int param_id, Dtype rate) {
  const SolverParameter& param = this->param_;
  crema::proto::SolverParameter settings;
  settings.set_type(rule);
  settings.set_momentum(param.momentum());
  settings.set_momentum2(param.momentum2());
  settings.set_rms_decay(param.rms_decay());
  settings.set_delta(param.delta());
  settings.set_delta_in_root(param.delta_in_root());
  const crema::UpdateRule update = crema::UpdateRule::From(settings);

  detail::BlobUpdate& blob_update = this->driver().blob_update();
  crema::Blob& blob = WeightBlob(*this->net_, param_id);
  detail::BlobUpdate::Operands operands{.rate = rate * this->net_->params_lr()[param_id],
                                        .iteration = this->iter()};
  for (int slot = 0; slot < update.histories; ++slot) {
    const size_t at = slot * this->net_->learnable_params().size() + param_id;
    crema::Require(at < this->history_.size() && this->history_[at]->count() == blob.count(), rule,
                   " needs history_[", at, "] to be a blob of shape ", blob.shape());
    Blob<Dtype>& history = *this->history_[at];
    operands.history[slot] =
        blob_update.device().is_host() ? history.mutable_cpu_data() : history.mutable_gpu_data();
  }
  blob_update.TransformDiff(update, blob, operands);
  blob_update.device().Synchronize();  // A subclass's own history may be on another stream.
}

template <typename Dtype>
void SGDSolver<Dtype>::PreSolve() {
  this->driver().Refresh();
  for (auto* blobs : {&this->history_, &this->update_, &this->temp_})
    *blobs = this->driver().BlobsLikeWeights();
}

template <typename Dtype>
void SGDSolver<Dtype>::ExtendHistory() {
  std::ranges::move(this->driver().BlobsLikeWeights(), std::back_inserter(this->history_));
}

template <typename Dtype>
void SGDSolver<Dtype>::SnapshotSolverState(const string& model_filename) {
  this->param_.snapshot_format() == SolverParameter::HDF5
      ? SnapshotSolverStateToHDF5(model_filename)
      : SnapshotSolverStateToBinaryProto(model_filename);
}

template <typename Dtype>
void SGDSolver<Dtype>::SnapshotSolverStateToBinaryProto(const string& model_filename) {
  this->driver().WriteState(model_filename, /*in_hdf5=*/false);
}

template <typename Dtype>
void SGDSolver<Dtype>::SnapshotSolverStateToHDF5(const string& model_filename) {
  this->driver().WriteState(model_filename, /*in_hdf5=*/true);
}

template class SGDSolver<float>;
template class SGDSolver<double>;

}  // namespace caffe
