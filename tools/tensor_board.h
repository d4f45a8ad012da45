#pragma once

#include <optional>

#include "io/formats/event_file.h"
#include "solvers/solver.h"

namespace crema::tools {

// Extends an observer to write losses, rates and scores for TensorBoard, unless `folder` is empty.
template <class Observer>
class WithTensorBoard final : public Observer {
 public:
  WithTensorBoard(Solver& solver, const std::string& folder) : Observer(solver) {
    if (!folder.empty()) events_.emplace(folder, solver.iteration());
  }

  void OnDisplay(const SolverObserver::Display& display) override {
    Observer::OnDisplay(display);
    Add("train/smoothed_loss", display.iteration, display.loss);
    AddScores("train/", display.iteration, display.scores);
  }

  void OnRate(int iteration, double rate) override {
    Observer::OnRate(iteration, rate);
    Add("train/learning_rate", iteration, rate);
  }

  void OnTestBegin(int iteration, int net) override {
    Observer::OnTestBegin(iteration, net);
    test_name_ = net == 0 ? "test/" : Text("test", net, '/');
  }

  void OnTestEnd(int iteration, const Evaluation& result) override {
    Observer::OnTestEnd(iteration, result);
    AddScores(test_name_, iteration, result.scores);
  }

 private:
  void Add(const std::string& curve, int iteration, double value) {
    if (events_) events_->Add(curve, iteration, value);
  }

  // An output with several values gets the curves "name", "name/1", "name/2" and so on.
  void AddScores(const std::string& net, int iteration, const std::vector<Score>& scores) {
    if (!events_) return;
    for (const Score& score : scores) {
      Add(net + score.name + (score.index > 0 ? Text('/', score.index) : ""), iteration,
          score.value);
    }
  }

  std::optional<EventFile> events_;
  std::string test_name_;
};

}  // namespace crema::tools
