#include "caffe/solver.hpp"

#include <numeric>

#include "compat/messages.h"
#include "compat/nets/named_net.h"
#include "compat/solvers/driver.h"
#include "io/files.h"
#include "runtime/weights/weights_file.h"

namespace caffe {
namespace {

crema::SolverDefinition DefinitionOf(const SolverParameter& param) {
  return crema::SolverDefinition::From(detail::Converted<crema::proto::SolverParameter>(param),
                                       {"solver"});
}

string SaveWeightsOf(crema::Solver& solver, const char* extension) {
  string path = solver.SnapshotPath(extension);
  crema::PrepareToWrite(path);
  crema::SaveWeights(solver.net(), path, solver.settings().snapshot_diff());
  return path;
}

}  // namespace

template <typename Dtype>
Solver<Dtype>::Solver(const SolverParameter& param, const string& type)
    : driver_(std::make_unique<detail::SolverDriver<Dtype>>(*this, type)) {
  Init(param);
}

template <typename Dtype>
Solver<Dtype>::Solver(const string& param_file, const string& type)
    : driver_(std::make_unique<detail::SolverDriver<Dtype>>(*this, type)) {
  driver_->Init(crema::SolverDefinition::Read(param_file));
}

template <typename Dtype>
Solver<Dtype>::~Solver() = default;

template <typename Dtype>
void Solver<Dtype>::Init(const SolverParameter& param) {
  driver_->Init(DefinitionOf(param));
}

template <typename Dtype>
void Solver<Dtype>::InitTrainNet() {
  driver_->MakeNets(/*training=*/true, /*tests=*/false);
}

template <typename Dtype>
void Solver<Dtype>::InitTestNets() {
  driver_->MakeNets(/*training=*/false, /*tests=*/true);
}

template <typename Dtype>
void Solver<Dtype>::Solve(const char* resume_file) {
  if (resume_file) Restore(resume_file);
  requested_early_exit_ = false;
  driver_->Train([&](crema::Solver& inner, crema::SolverObserver& observer) {
    const bool logs = inner.net().context().ranks().own == 0;
    LOG_IF(INFO, logs) << "Solving " << net_->name();
    LOG_IF(INFO, logs) << "Learning Rate Policy: " << param_.lr_policy();
    const bool finished = inner.Solve(observer);
    if (!finished) requested_early_exit_ = true;
    LOG_IF(INFO, logs) << (finished ? "Optimization Done." : "Optimization stopped early.");
  });
}

template <typename Dtype>
void Solver<Dtype>::Step(int iterations) {
  requested_early_exit_ = false;
  driver_->Train([&](crema::Solver& inner, crema::SolverObserver& observer) {
    if (!inner.Step(iterations, observer)) requested_early_exit_ = true;
  });
}

template <typename Dtype>
void Solver<Dtype>::ApplyUpdate() {
  driver_->Drive([&](crema::Solver& inner, crema::SolverObserver&) {
    driver_->RequireKnownPolicy();
    if (!driver_->is_stock()) driver_->LogRate(GetLearningRate());
    inner.ApplyUpdate();
  });
  driver_->EndUpdate();
}

template <typename Dtype>
void Solver<Dtype>::TestAll() {
  for (int net = 0; net < std::ssize(test_nets_) && !requested_early_exit_; ++net) Test(net);
}

template <typename Dtype>
void Solver<Dtype>::Test(int test_net_id) {
  driver_->Drive([&](crema::Solver& inner, crema::SolverObserver& observer) {
    if (!inner.Test(test_net_id, observer)) requested_early_exit_ = true;
  });
}

template <typename Dtype>
void Solver<Dtype>::UpdateSmoothedLoss(Dtype loss, int /*start_iter*/, int average_loss) {
  losses_.push_back(loss);
  if (std::ssize(losses_) > std::max(average_loss, 1)) losses_.erase(losses_.begin());
  smoothed_loss_ = std::accumulate(losses_.begin(), losses_.end(), 0.0) / losses_.size();
}

template <typename Dtype>
void Solver<Dtype>::Restore(const char* resume_file) {
  const string path = resume_file;
  driver_->Current();
  path.ends_with(".h5") ? RestoreSolverStateFromHDF5(path)
                        : RestoreSolverStateFromBinaryProto(path);
}

template <typename Dtype>
void Solver<Dtype>::RestoreSolverStateFromBinaryProto(const string& state_file) {
  driver_->ReadState(state_file);
}

template <typename Dtype>
void Solver<Dtype>::RestoreSolverStateFromHDF5(const string& state_file) {
  driver_->ReadState(state_file);
}

template <typename Dtype>
void Solver<Dtype>::Snapshot() {
  driver_->Drive(
      [](crema::Solver& inner, crema::SolverObserver& observer) { inner.Snapshot(observer); });
}

template <typename Dtype>
void Solver<Dtype>::CheckSnapshotWritePermissions() {
  crema::Solver& inner = driver_->Current();
  if (param_.snapshot() > 0 && inner.net().context().ranks().own == 0)
    crema::PrepareToWrite(inner.SnapshotPath(""));
}

template <typename Dtype>
string Solver<Dtype>::SnapshotFilename(const string& extension) {
  return driver_->Current().SnapshotPath(extension);
}

template <typename Dtype>
string Solver<Dtype>::SnapshotToBinaryProto() {
  return SaveWeightsOf(driver_->Current(), ".caffemodel");
}

template <typename Dtype>
string Solver<Dtype>::SnapshotToHDF5() {
  return SaveWeightsOf(driver_->Current(), ".caffemodel.h5");
}

template <typename Dtype>
void Solver<Dtype>::SnapshotSolverState(const string& model_filename) {
  driver_->WriteState(model_filename, param_.snapshot_format() == SolverParameter::HDF5);
}

template <typename Dtype>
const vector<shared_ptr<Blob<Dtype>>>& Solver<Dtype>::history() {
  driver_->Refresh();
  return history_;
}

template <typename Dtype>
Dtype Solver<Dtype>::GetLearningRate() {
  const crema::RateSchedule schedule = driver_->Schedule();
  current_step_ = schedule.Steps(iter());
  return static_cast<Dtype>(schedule.Rate(iter()));
}

template class Solver<float>;
template class Solver<double>;

}  // namespace caffe
