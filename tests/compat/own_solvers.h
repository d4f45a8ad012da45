// Solvers and callbacks as people write them. This file uses only Caffe 1.0's API, so that the
// answers in solver_test.cc can be recorded from Caffe itself.
#pragma once

#include <google/protobuf/text_format.h>

#include <caffe/caffe.hpp>
#include <caffe/sgd_solvers.hpp>

namespace caffe {

// Adamax: Adam with the largest recent |g| in place of the root mean square.
template <typename Dtype>
class AdamaxSolver : public SGDSolver<Dtype> {
 public:
  explicit AdamaxSolver(const SolverParameter& param) : SGDSolver<Dtype>(param) {
    for (const Blob<Dtype>* weights : this->net_->learnable_params())
      this->history_.emplace_back(new Blob<Dtype>(weights->shape()));
  }
  const char* type() const override { return "Adamax"; }

 protected:
  void ComputeUpdateValue(int id, Dtype rate) override {
    const vector<Blob<Dtype>*>& weights = this->net_->learnable_params();
    const Dtype beta1 = this->param_.momentum(), beta2 = this->param_.momentum2();
    const Dtype scale = rate * this->net_->params_lr()[id] / (1 - std::pow(beta1, this->iter_ + 1));
    Dtype* mean = this->history_[id]->mutable_cpu_data();
    Dtype* largest = this->history_[id + weights.size()]->mutable_cpu_data();
    Dtype* size = this->temp_[id]->mutable_cpu_data();
    Dtype* step = this->update_[id]->mutable_cpu_data();
    const Dtype* gradient = weights[id]->cpu_diff();
    for (int i = 0; i < weights[id]->count(); ++i) {
      size[i] = std::abs(gradient[i]);
      mean[i] = beta1 * mean[i] + (1 - beta1) * gradient[i];
      largest[i] = std::max(beta2 * largest[i], size[i]);
      step[i] = scale * mean[i] / (largest[i] + Dtype(0.1));
    }
    caffe_copy(weights[id]->count(), step, weights[id]->mutable_cpu_diff());
  }
};

// Replaces or wraps every part of the update except the rule.
template <typename Dtype>
class ShrinkingSolver : public AdamSolver<Dtype> {
 public:
  using AdamSolver<Dtype>::AdamSolver;

 protected:
  void ClipGradients() override {
    Weights(0).scale_diff(3);
    AdamSolver<Dtype>::ClipGradients();
  }
  void Normalize(int id) override { Weights(id).scale_diff(Dtype(1) / (this->iter_ + 1)); }
  void Regularize(int id) override {
    Weights(id).scale_data(1 - this->GetLearningRate() / 2);
    AdamSolver<Dtype>::Regularize(id);
  }

 private:
  Blob<Dtype>& Weights(int id) { return *this->net_->learnable_params()[id]; }
};

// A solver with its own lr_policy, state and state file.
template <typename Dtype>
class SawtoothSolver : public Solver<Dtype> {
 public:
  using Solver<Dtype>::Solver;

 protected:
  void ApplyUpdate() override {
    total_loss_ += this->smoothed_loss_;
    const Dtype rate = this->param_.base_lr() * (1 + this->iter_ % 3) / (1 + total_loss_);
    for (Blob<Dtype>* weights : this->net_->learnable_params()) weights->scale_diff(rate);
    this->net_->Update();
  }
  void SnapshotSolverState(const string& model_filename) override {
    std::ofstream file(this->SnapshotFilename(".solverstate"));
    file.precision(17);
    file << this->iter_ << ' ' << total_loss_ << ' ' << model_filename;
  }
  void RestoreSolverStateFromBinaryProto(const string& state_file) override {
    string model_filename;
    std::ifstream(state_file) >> this->iter_ >> total_loss_ >> model_filename;
    this->net_->CopyTrainedLayersFrom(model_filename);
  }
  void RestoreSolverStateFromHDF5(const string&) override {}

 private:
  Dtype total_loss_ = 0;
};

// A solver with its own loop, which makes two backward runs in each step and raises the momentum.
template <typename Dtype>
class LoopingSolver : public NesterovSolver<Dtype> {
 public:
  using NesterovSolver<Dtype>::NesterovSolver;

  void Solve(const char* = nullptr) override {
    for (; this->iter_ < this->param_.max_iter(); ++this->iter_) {
      this->param_.set_momentum(0.1f * this->iter_);
      this->net_->ClearParamDiffs();
      this->net_->ForwardBackward();
      this->net_->ForwardBackward();
      this->ApplyUpdate();
    }
    this->TestAll();
  }
};

// Gives one diff a starting value. Once the gradients are ready, it overwrites part of another
// diff, and changes a weight.
template <typename Dtype>
class Meddling : public Solver<Dtype>::Callback {
 public:
  explicit Meddling(Solver<Dtype>& solver) : solver_(solver) { solver.add_callback(this); }

 protected:
  void on_start() override { Weights(1).mutable_cpu_diff()[0] += Dtype(0.1) * solver_.iter(); }
  void on_gradients_ready() override {
    Weights(0).mutable_cpu_diff()[1] = solver_.net()->blob_by_name("hidden")->cpu_diff()[0];
    Weights(2).mutable_cpu_data()[0] *= Dtype(0.9);
  }

 private:
  Blob<Dtype>& Weights(int id) { return *solver_.net()->learnable_params()[id]; }
  Solver<Dtype>& solver_;
};

// Halves the hidden values after the in-place layer, and doubles their gradient before it.
template <typename Dtype>
class Rescaling : public Net<Dtype>::Callback {
 public:
  explicit Rescaling(Net<Dtype>& net) : net_(net) {
    net.add_after_forward(this);
    net.add_before_backward(this);
  }

 protected:
  void run(int layer) override {
    if (net_.layer_names()[layer] != "tanh") return;
    Blob<Dtype>& hidden = *net_.blob_by_name("hidden");
    (is_forward_ = !is_forward_) ? hidden.scale_data(0.5) : hidden.scale_diff(2);
  }

 private:
  Net<Dtype>& net_;
  bool is_forward_ = false;
};

// Returns the settings for a small regression problem. The fields in `more` override them.
inline SolverParameter SmallProblem(const string& more = "") {
  SolverParameter param;
  CHECK(google::protobuf::TextFormat::ParseFromString(R"(
    base_lr: 0.1 lr_policy: "step" stepsize: 2 gamma: 0.7 momentum: 0.8 momentum2: 0.9 delta: 0.01
    weight_decay: 0.05 clip_gradients: 1.5 iter_size: 2 max_iter: 6 snapshot_after_train: false
    test_iter: 1 test_interval: 4
    net_param {
      layer { name: "in" type: "Input" top: "x" top: "label"
              input_param { shape { dim: 3 dim: 2 } shape { dim: 3 dim: 1 } } }
      layer { name: "first" type: "InnerProduct" bottom: "x" top: "hidden"
              param { lr_mult: 1 } param { lr_mult: 2 decay_mult: 0 }
              inner_product_param { num_output: 2 } }
      layer { name: "tanh" type: "TanH" bottom: "hidden" top: "hidden" }
      layer { name: "second" type: "InnerProduct" bottom: "hidden" top: "y"
              inner_product_param { num_output: 1 bias_term: false } }
      layer { name: "loss" type: "EuclideanLoss" bottom: "y" bottom: "label" top: "loss" }
    })",
                                                      &param));
  CHECK(google::protobuf::TextFormat::MergeFromString(more, &param));
  return param;
}

// Gives the inputs and the weights their values.
template <typename Dtype>
void Prepare(Solver<Dtype>& solver) {
  int next = 0;
  vector<Blob<Dtype>*> blobs = solver.net()->learnable_params();
  for (Blob<Dtype>* input : solver.net()->input_blobs()) blobs.push_back(input);
  for (Blob<Dtype>* blob : blobs) {
    for (int i = 0; i < blob->count(); ++i) blob->mutable_cpu_data()[i] = std::sin(++next * 2.0);
  }
}

template <typename Dtype>
vector<double> WeightsIn(Solver<Dtype>& solver) {
  vector<double> all;
  for (const Blob<Dtype>* blob : solver.net()->learnable_params())
    all.insert(all.end(), blob->cpu_data(), blob->cpu_data() + blob->count());
  return all;
}

template <typename Dtype>
vector<double> Trained(Solver<Dtype>& solver) {
  Prepare(solver);
  solver.Solve();
  return WeightsIn(solver);
}

// Returns the weights that training ends with, for each of the classes above.
template <typename Dtype>
map<string, vector<double>> TrainEach() {
  AdamaxSolver<Dtype> adamax(SmallProblem());
  ShrinkingSolver<Dtype> shrinking(SmallProblem("regularization_type: 'L1'"));
  SawtoothSolver<Dtype> sawtooth(SmallProblem("lr_policy: 'sawtooth' average_loss: 3"));
  LoopingSolver<Dtype> looping(SmallProblem());
  SGDSolver<Dtype> meddled(SmallProblem()), rescaled(SmallProblem());
  Meddling<Dtype> meddling(meddled);
  Rescaling<Dtype> rescaling(*rescaled.net());
  return {{"Adamax", Trained(adamax)},     {"Shrinking", Trained(shrinking)},
          {"Sawtooth", Trained(sawtooth)}, {"Looping", Trained(looping)},
          {"Meddling", Trained(meddled)},  {"Rescaling", Trained(rescaled)}};
}

}  // namespace caffe
