#include "caffe/solver_factory.hpp"

#include "caffe/sgd_solvers.hpp"
#include "compat/solvers/driver.h"
#include "core/suggest.h"

namespace caffe {
namespace {

template <template <typename> class Class, typename Dtype>
Solver<Dtype>* NewSolver(const SolverParameter& param) {
  return new Class<Dtype>(param);
}

template <typename Dtype>
typename SolverRegistry<Dtype>::CreatorRegistry CaffesSolvers() {
  return {{"SGD", NewSolver<SGDSolver, Dtype>},
          {"Nesterov", NewSolver<NesterovSolver, Dtype>},
          {"AdaGrad", NewSolver<AdaGradSolver, Dtype>},
          {"RMSProp", NewSolver<RMSPropSolver, Dtype>},
          {"AdaDelta", NewSolver<AdaDeltaSolver, Dtype>},
          {"Adam", NewSolver<AdamSolver, Dtype>}};
}

}  // namespace

template <typename Dtype>
bool detail::IsProgramsSolverType(const string& type) {
  return SolverRegistry<Dtype>::Registry().contains(type) && !CaffesSolvers<Dtype>().contains(type);
}

template <typename Dtype>
auto SolverRegistry<Dtype>::Registry() -> CreatorRegistry& {
  static CreatorRegistry registry = CaffesSolvers<Dtype>();
  return registry;
}

template <typename Dtype>
void SolverRegistry<Dtype>::AddCreator(const string& type, Creator creator) {
  crema::Require(Registry().emplace(type, creator).second, "the solver type ", crema::Quoted(type),
                 " is registered twice");
}

template <typename Dtype>
Solver<Dtype>* SolverRegistry<Dtype>::CreateSolver(const SolverParameter& param) {
  // The base Solver also understands the old field solver_type.
  if (param.has_solver_type() && !param.has_type()) return new Solver<Dtype>(param);
  const auto found = Registry().find(param.type());
  if (found != Registry().end()) return found->second(param);
  const vector<string> types = SolverTypeList();
  crema::Require(std::ranges::count(types, param.type()) > 0, "solver: type ",
                 crema::Quoted(param.type()), " is unknown",
                 crema::Suggestion(param.type(), types));
  return new Solver<Dtype>(param);
}

template <typename Dtype>
vector<string> SolverRegistry<Dtype>::SolverTypeList() {
  const vector<string> built_in = crema::UpdateRule::Types();
  set<string> types(built_in.begin(), built_in.end());
  for (const auto& [type, creator] : Registry()) types.insert(type);
  return {types.begin(), types.end()};
}

template bool detail::IsProgramsSolverType<float>(const string&);
template bool detail::IsProgramsSolverType<double>(const string&);
template class SolverRegistry<float>;
template class SolverRegistry<double>;

}  // namespace caffe
