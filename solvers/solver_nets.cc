#include "solvers/solver_nets.h"

#include <algorithm>

#include "io/files.h"
#include "io/text_file.h"

namespace crema {
namespace {

NetDefinition FromFile(const SolverDefinition& solver, const char* field, const std::string& name) {
  const std::string path = ResolvePath(name, solver.origin.file);
  const std::string text = Concerning(solver.origin.Where(field), [&] { return ReadText(path); });
  return NetDefinition::Parse(text, path);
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

// The net's own state overrides the phase, and the solver's overrides both.
void SetState(NetDefinition& net, proto::Phase phase, const proto::NetState& from_solver) {
  proto::NetState& state = *net.message.mutable_state();
  if (!state.has_phase()) state.set_phase(phase);
  state.MergeFrom(from_solver);
}

}  // namespace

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
  solver.origin.Blame("", [&] {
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

}  // namespace crema
