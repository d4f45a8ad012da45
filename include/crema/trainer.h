// The training API. Any failure throws crema::Error.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "crema/array.h"
#include "crema/options.h"

namespace crema {

// A solver and its nets. One thread uses it at a time, except for Stop.
class Trainer {
 public:
  using Scores = std::map<std::string, std::vector<double>>;

  // Callbacks run on the thread that calls Step or Solve. They may use the trainer, but not step
  // it. An exception that they throw propagates to that caller.
  struct Callbacks {
    std::function<void(int iteration, double loss)> on_step = {};
    std::function<void(int iteration, int net, const Scores& scores)> on_test = {};
    std::function<void(const std::string& weights_path, const std::string& state_path)>
        on_snapshot = {};
  };

  // The options choose the device, whatever the file's solver_mode says.
  explicit Trainer(const std::string& solver_path, const Options& options = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  // Loads the layers whose names match, and returns the names of those that found no weights.
  std::vector<std::string> LoadWeights(const std::string& path);
  void SaveWeights(const std::string& path) const;
  // Resumes from a .solverstate. Training continues as the run that wrote the file would have.
  void Restore(const std::string& state_path);
  // Writes the weights and the state under the solver's snapshot_prefix.
  void Snapshot();

  void set_callbacks(Callbacks callbacks);

  // Takes `count` steps, with the tests and snapshots that fall due. Returns false if it was
  // stopped. Throws if the loss stops being finite; the weights are then those of the step before.
  bool Step(int count = 1);
  // Steps to the solver's max_iter, and takes the last snapshot and test.
  bool Solve();
  // Ends the running Step or Solve, or else the next one, after one step. Any thread may call this.
  void Stop();

  // The steps taken so far, and their loss, averaged over the solver's average_loss.
  int iteration() const;
  double loss() const;

  // Copies values to an input of the training net. A non-empty `shape` reshapes the input.
  void Set(const std::string& input, std::span<const float> values, const Dims& shape = {});
  // Returns an output of the training net, or a blob that Options::keep names. The values are valid
  // until the next step or Set.
  Array Get(const std::string& blob) const;
  // Returns a layer's weight blobs, which the caller may read or write until the next step.
  std::vector<MutableArray> Weights(const std::string& layer);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace crema
