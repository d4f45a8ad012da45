#include "crema/trainer.h"

#include <atomic>

#include "api/conversions.h"
#include "runtime/weights/weights_file.h"
#include "solvers/training.h"

namespace crema {
namespace {

SolverDefinition DefinitionOf(const std::string& path, const Options& options) {
  SolverDefinition definition = SolverDefinition::Read(path);
  api::ApplyState(options, *definition.message.mutable_train_state());
  return definition;
}

}  // namespace

struct Trainer::State final : SolverObserver {
  State(const std::string& path, const Options& options)
      : training([&] { return DefinitionOf(path, options); },
                 {.device = api::DeviceOptionsOf(options), .keep = options.keep}),
        missing(solver.net().model().input_names()) {}

  Request Poll() override { return wants_stop.exchange(false) ? Request::kStop : Request::kNone; }

  void OnStep(int finished) override {
    if (callbacks.on_step) callbacks.on_step(finished, solver.SmoothedLoss());
  }
  void OnTestBegin(int /*iteration*/, int net) override { tested_net = net; }
  void OnTestEnd(int iteration, const Evaluation& result) override {
    Scores scores;
    for (const Score& score : result.scores) scores[score.name].push_back(score.value);
    if (callbacks.on_test) callbacks.on_test(iteration, tested_net, scores);
  }
  void OnSnapshot(const std::string& weights_path, const std::string& state_path) override {
    if (callbacks.on_snapshot) callbacks.on_snapshot(weights_path, state_path);
  }

  void RequireInputs() const {
    if (!missing.empty()) Fail("the input ", Quoted(missing[0]), " was never set");
  }

  Training training;
  Solver& solver = training.solver();
  std::vector<std::string> missing;  // The inputs that have not been set yet.
  Callbacks callbacks;
  std::atomic<bool> wants_stop = false;
  int tested_net = 0;
};

Trainer::Trainer(const std::string& solver_path, const Options& options)
    : state_(std::make_unique<State>(solver_path, options)) {}
Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

std::vector<std::string> Trainer::LoadWeights(const std::string& path) {
  return crema::LoadWeights(path, state_->solver.net());
}
void Trainer::SaveWeights(const std::string& path) const {
  crema::SaveWeights(state_->solver.net(), path);
}
void Trainer::Restore(const std::string& state_path) {
  state_->solver.Resume(SolverState(state_path));
}
void Trainer::Snapshot() { state_->solver.Snapshot(*state_); }
void Trainer::set_callbacks(Callbacks callbacks) { state_->callbacks = std::move(callbacks); }

bool Trainer::Step(int count) {
  state_->RequireInputs();
  return state_->solver.Step(count, *state_);
}

bool Trainer::Solve() {
  state_->RequireInputs();
  return state_->solver.Solve(*state_);
}

void Trainer::Stop() { state_->wants_stop = true; }
int Trainer::iteration() const { return state_->solver.iteration(); }
double Trainer::loss() const { return state_->solver.SmoothedLoss(); }

void Trainer::Set(const std::string& input, std::span<const float> values, const Dims& shape) {
  api::SetInput(state_->solver.net(), input, values, shape);
  std::erase(state_->missing, input);
}

Array Trainer::Get(const std::string& blob) const {
  return api::ArrayOf(state_->solver.net().blob(blob));
}

std::vector<MutableArray> Trainer::Weights(const std::string& layer) {
  std::vector<MutableArray> arrays;
  for (const std::shared_ptr<Blob>& blob : state_->solver.net().weights(layer)) {
    arrays.push_back(
        {blob->shape().sizes(),
         {static_cast<float*>(blob->data().WriteHost()), static_cast<size_t>(blob->count())}});
  }
  return arrays;
}

}  // namespace crema
