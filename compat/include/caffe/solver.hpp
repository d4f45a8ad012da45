#pragma once

#include <boost/function.hpp>
#include <functional>

#include "caffe/net.hpp"
#include "caffe/solver_factory.hpp"
#include "caffe/util/benchmark.hpp"

namespace caffe {
namespace detail {
template <typename Dtype>
class SolverDriver;
}

namespace SolverAction {
enum Enum { NONE, STOP, SNAPSHOT };
}
using ActionCallback = std::function<SolverAction::Enum()>;

// Trains a net. Dtype is float or double. This base class applies the update rule that its settings
// name.
//
// With a built-in class and no callbacks, a step is one planned run. Otherwise a step calls the
// net's ForwardBackward, the callbacks and ApplyUpdate, in Caffe's order.
template <typename Dtype>
class Solver {
 public:
  // The caller must keep a callback alive.
  class Callback {
   public:
    virtual ~Callback() = default;

   protected:
    // Comes after the diffs are cleared, and before the step's first forward run.
    virtual void on_start() = 0;
    // Comes before the update, with the sum of the step's gradients in the diffs.
    virtual void on_gradients_ready() = 0;

    friend class detail::SolverDriver<Dtype>;
  };

  explicit Solver(const SolverParameter& param) : Solver(param, "") {}
  explicit Solver(const string& param_file) : Solver(param_file, "") {}
  // These use the update rule `type`, whatever the settings say.
  CREMA_NEEDS_OWN_SCHEMA Solver(const SolverParameter& param, const string& type);
  CREMA_NEEDS_OWN_SCHEMA Solver(const string& param_file, const string& type);
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;
  virtual ~Solver();

  // The constructor has already done the work of these. Calling one makes new nets, and Init also
  // goes back to iteration 0.
  void Init(const SolverParameter& param);
  void InitTrainNet();
  void InitTestNets();

  virtual void Solve(const char* resume_file = nullptr);
  void Solve(const string& resume_file) { Solve(resume_file.c_str()); }
  void Step(int iterations);
  // Updates the weights from their diffs. A call from outside Step counts as one step, whether or
  // not the caller then adds 1 to iter_.
  virtual void ApplyUpdate();
  void Restore(const char* resume_file);
  void Snapshot();
  // Throws if the settings ask for snapshots that cannot be written.
  void CheckSnapshotWritePermissions();

  // The function is called after each step and each test batch.
  void SetActionFunction(ActionCallback function) {
    action_request_function_ = std::move(function);
  }
  SolverAction::Enum GetRequestedAction() {
    return action_request_function_ ? action_request_function_() : SolverAction::NONE;
  }
  void add_callback(Callback* callback) { callbacks_.push_back(callback); }
  const vector<Callback*>& callbacks() const { return callbacks_; }

  const SolverParameter& param() const { return param_; }
  virtual const char* type() const { return param_.type().c_str(); }
  int iter() const { return iter_ == updated_iter_ ? iter_ + 1 : iter_; }
  shared_ptr<Net<Dtype>> net() { return net_; }
  const vector<shared_ptr<Net<Dtype>>>& test_nets() { return test_nets_; }
  const vector<shared_ptr<Blob<Dtype>>>& history();
  Dtype GetLearningRate();

  // The rest of the public part is not Caffe's. pycaffe calls set_base_lr to apply
  // solver.param.base_lr.
  void set_base_lr(float rate) { param_.set_base_lr(rate); }
  detail::SolverDriver<Dtype>& driver() { return *driver_; }

 protected:
  void TestAll();
  void Test(int test_net_id = 0);
  // Appends a loss to losses_, and sets smoothed_loss_ to the mean of the last `average_loss`
  // losses.
  void UpdateSmoothedLoss(Dtype loss, int start_iter, int average_loss);

  string SnapshotFilename(const string& extension);
  // These write the weights, and return the file's name.
  string SnapshotToBinaryProto();
  string SnapshotToHDF5();
  // These write and read all of history_.
  virtual void SnapshotSolverState(const string& model_filename);
  virtual void RestoreSolverStateFromBinaryProto(const string& state_file);
  virtual void RestoreSolverStateFromHDF5(const string& state_file);

  // A subclass may change the settings, the iteration and the nets between calls of Step.
  SolverParameter param_;
  int iter_ = 0;
  int current_step_ = 0;
  shared_ptr<Net<Dtype>> net_;
  vector<shared_ptr<Net<Dtype>>> test_nets_;
  // Each of these has a blob for each of the net's learnable_params, and history_ may have several
  // such sets in a row. update_ and temp_ are for subclasses, and take no memory until they are
  // used.
  vector<shared_ptr<Blob<Dtype>>> history_, update_, temp_;
  vector<Callback*> callbacks_;
  vector<Dtype> losses_;
  Dtype smoothed_loss_ = 0;
  ActionCallback action_request_function_;
  bool requested_early_exit_ = false;
  // For a subclass with a loop of its own.
  Timer iteration_timer_;
  float iterations_last_ = 0;

 private:
  friend class detail::SolverDriver<Dtype>;

  // The value of iter_ at an ApplyUpdate outside Step, or -1. iter() adds 1 until iter_ moves on.
  int updated_iter_ = -1;
  std::unique_ptr<detail::SolverDriver<Dtype>> driver_;
};

}  // namespace caffe
