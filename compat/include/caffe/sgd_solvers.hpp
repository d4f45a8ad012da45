// A solver class for each of Caffe's update rules.
#pragma once

#include "caffe/solver.hpp"

namespace caffe {

template <typename Dtype>
class SGDSolver : public Solver<Dtype> {
 public:
  explicit SGDSolver(const SolverParameter& param) : Solver<Dtype>(param, "SGD") {}
  explicit SGDSolver(const string& param_file) : Solver<Dtype>(param_file, "SGD") {}

  const char* type() const override { return rule_.c_str(); }
  // Calls ClipGradients, and then Normalize, Regularize and ComputeUpdateValue for each weight
  // blob. Finally it subtracts the diffs from the weights.
  void ApplyUpdate() override;

 protected:
  // Not Caffe's: makes a solver of the given type. SGDSolver::ComputeUpdateValue applies `rule`, or
  // `type` if `rule` is null.
  template <class Settings>
  SGDSolver(const Settings& settings, const char* type, const char* rule = nullptr)
      : Solver<Dtype>(settings, type), rule_(rule ? rule : type) {}

  virtual void ClipGradients();
  // Divides the diff by iter_size.
  virtual void Normalize(int param_id);
  // Adds the weight decay to the diff.
  virtual void Regularize(int param_id);
  // Turns the diff from the gradient into the step.
  virtual void ComputeUpdateValue(int param_id, Dtype rate) {
    ApplyRule(rule_.c_str(), param_id, rate);
  }
  // Not Caffe's: does the work of ComputeUpdateValue with the built-in rule of that name.
  void ApplyRule(const char* rule, int param_id, Dtype rate);

  // Resets history_, update_ and temp_, so that each has a blob of zeros for each weight blob.
  void PreSolve();
  // Not Caffe's: gives history_ one more blob for each weight blob.
  void ExtendHistory();

  void SnapshotSolverState(const string& model_filename) override;
  virtual void SnapshotSolverStateToBinaryProto(const string& model_filename);
  virtual void SnapshotSolverStateToHDF5(const string& model_filename);

 private:
  string rule_ = "SGD";
};

// NOLINTBEGIN(bugprone-macro-parentheses): the last argument is a list of members.
#define CREMA_CAFFE_SOLVER(Rule, members)                                                          \
  template <typename Dtype>                                                                        \
  class Rule##Solver : public SGDSolver<Dtype> {                                                   \
   public:                                                                                         \
    explicit Rule##Solver(const SolverParameter& param) : SGDSolver<Dtype>(param, #Rule, "SGD") {} \
    explicit Rule##Solver(const string& param_file)                                                \
        : SGDSolver<Dtype>(param_file, #Rule, "SGD") {}                                            \
    const char* type() const override { return #Rule; }                                            \
                                                                                                   \
   protected:                                                                                      \
    void ComputeUpdateValue(int param_id, Dtype rate) override {                                   \
      this->ApplyRule(#Rule, param_id, rate);                                                      \
    }                                                                                              \
    members                                                                                        \
  }
// NOLINTEND(bugprone-macro-parentheses)
CREMA_CAFFE_SOLVER(Nesterov, );
CREMA_CAFFE_SOLVER(AdaGrad, );
CREMA_CAFFE_SOLVER(RMSProp, );
CREMA_CAFFE_SOLVER(
    AdaDelta, void AdaDeltaPreSolve() { this->ExtendHistory(); });
CREMA_CAFFE_SOLVER(
    Adam, void AdamPreSolve() { this->ExtendHistory(); });
#undef CREMA_CAFFE_SOLVER

}  // namespace caffe
