#include "solvers/solver_nets.h"

#include <algorithm>

#include "io/files.h"
#include "io/lists.h"
#include "io/text_file.h"
#include "runtime/weights/weights_file.h"
#include "solvers/snapshot.h"

namespace crema {
namespace {

NetDefinition FromFile(const SolverDefinition& solver, const char* field, const std::string& name) {
  const std::string path = ResolvePath(name, solver.origin.file);
  const std::string text =
      WithErrorContext(solver.origin.Where(field), [&] { return ReadText(path); });
  return NetDefinition::ParseWithGaps(text, path);
}

NetDefinition Inline(const SolverDefinition& solver, const char* field,
                     const proto::NetParameter& net, size_t index = 0) {
  const std::vector<const Origin*> entries = solver.origin.Entries(field);
  return NetDefinition::From(net, index < entries.size() ? *entries[index] : solver.origin);
}

NetDefinition SharedNet(const SolverDefinition& solver) {
  const proto::SolverParameter& s = solver.message;
  return s.has_net() ? FromFile(solver, "net", s.net())
                     : Inline(solver, "net_param", s.net_param());
}

// `phase` is only a default. The net's own state overrides it, and the solver's overrides both.
void SetState(NetDefinition& net, proto::Phase phase, const proto::NetState& from_solver) {
  proto::NetState& state = *net.message.mutable_state();
  if (!state.has_phase()) state.set_phase(phase);
  state.MergeFrom(from_solver);
}

NetDefinition TrainingNetOf(const SolverDefinition& solver) {
  const proto::SolverParameter& s = solver.message;
  const int named = s.has_net() + s.has_net_param() + s.has_train_net() + s.has_train_net_param();
  Require(named == 1, solver.origin.Where(),
          ": a solver needs exactly one of net, net_param, train_net and train_net_param");
  NetDefinition net = s.has_train_net() ? FromFile(solver, "train_net", s.train_net())
                      : s.has_train_net_param()
                          ? Inline(solver, "train_net_param", s.train_net_param())
                          : SharedNet(solver);
  SetState(net, proto::TRAIN, s.train_state());
  return net;
}

std::vector<NetDefinition> TestNetsOf(const SolverDefinition& solver) {
  const proto::SolverParameter& s = solver.message;
  const int count = s.test_iter_size(), named = s.test_net_param_size() + s.test_net_size();
  solver.origin.WithErrorContext("", [&] {
    RequireField(s.has_net() || s.has_net_param() ? count >= named : count == named, "test_iter",
                 "must be given once for each test net");
    RequireField(std::ranges::all_of(s.test_iter(), [](int batches) { return batches >= 0; }),
                 "test_iter", "must not be negative");
    RequireField(s.test_state().empty() || s.test_state_size() == count, "test_state",
                 "must be given once for each test net");
    RequireField(count == 0 || s.test_interval() > 0, "test_interval",
                 "must be positive when there is a test net");
  });
  std::vector<NetDefinition> nets;
  for (const proto::NetParameter& net : s.test_net_param()) {
    nets.push_back(Inline(solver, "test_net_param", net, nets.size()));
  }
  for (const std::string& path : s.test_net()) nets.push_back(FromFile(solver, "test_net", path));
  while (std::ssize(nets) < count) nets.push_back(SharedNet(solver));
  for (int i = 0; i < count; ++i) {
    SetState(nets[i], proto::TEST, s.test_state().empty() ? proto::NetState() : s.test_state(i));
  }
  return nets;
}

}  // namespace

std::vector<NetDefinition> NetsOf(const SolverDefinition& solver,
                                  const std::vector<std::string>& weights) {
  std::vector<NetDefinition> nets = {TrainingNetOf(solver)};
  nets[0].message.clear_debug_info();  // As in Caffe, the solver's debug_info overrides the net's.
  std::ranges::move(TestNetsOf(solver), std::back_inserter(nets));
  for (const std::string& path : weights) {
    const StoredWeights stored = StoredWeights::Read(path);
    for (NetDefinition& net : nets) stored.Fit(net);
  }
  return nets;
}

SolverNets SolverNets::Build(const SolverDefinition& solver, Context context,
                             const SolverState* resumed, const std::vector<std::string>& keep) {
  const std::vector<NetDefinition> all =
      NetsOf(solver, resumed ? std::vector{resumed->weights_path()} : StartingWeightsOf(solver));
  if (resumed && resumed->seed()) context.seed = *resumed->seed();
  if (solver.message.random_seed() >= 0) context.seed = solver.message.random_seed();
  SolverNets nets{all[0], std::make_shared<Net>(
                              all[0], context,
                              NetOptions{.keep = keep, .keep_all = solver.message.debug_info()})};
  for (const NetDefinition& test : std::span(all).subspan(1)) {
    context.seed = Random(context.seed).Bits(0);
    nets.tests.push_back(
        std::make_shared<Net>(test, context.Alone(), NetOptions{.backward = false}));
  }
  return nets;
}

std::vector<std::string> StartingWeightsOf(const SolverDefinition& solver) {
  std::vector<std::string> paths;
  for (const std::string& list : solver.message.weights()) {
    for (const std::string& name : SplitAtCommas(list))
      paths.push_back(ResolvePath(name, solver.origin.file));
  }
  return paths;
}

}  // namespace crema
