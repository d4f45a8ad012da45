// Creates solvers by the `type` in their settings. REGISTER_SOLVER_CLASS(My) makes "My" mean
// MySolver.
#pragma once

#include "caffe/common.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

template <typename Dtype>
class Solver;

template <typename Dtype>
class SolverRegistry {
 public:
  using Creator = Solver<Dtype>* (*)(const SolverParameter&);
  using CreatorRegistry = std::map<string, Creator>;

  SolverRegistry() = delete;

  // Holds Caffe's six types, and the program's. Types that only crema has, such as AdamW, are left
  // out, so that a program may register its own under the same name.
  static CreatorRegistry& Registry();
  // Throws if the type is already in the registry.
  static void AddCreator(const string& type, Creator creator);
  // The caller owns the result.
  static Solver<Dtype>* CreateSolver(const SolverParameter& param);
  // Returns every type that CreateSolver accepts, including those that only crema has.
  static vector<string> SolverTypeList();
};

template <typename Dtype>
class SolverRegisterer {
 public:
  SolverRegisterer(const string& type, typename SolverRegistry<Dtype>::Creator creator) {
    SolverRegistry<Dtype>::AddCreator(type, creator);
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names of templates.
#define REGISTER_SOLVER_CREATOR(type, creator)                                        \
  static ::caffe::SolverRegisterer<float> float_solver_##type(#type, creator<float>); \
  static ::caffe::SolverRegisterer<double> double_solver_##type(#type, creator<double>)

#define REGISTER_SOLVER_CLASS(type)                                                  \
  template <typename Dtype>                                                          \
  ::caffe::Solver<Dtype>* New##type##Solver(const ::caffe::SolverParameter& param) { \
    return new type##Solver<Dtype>(param);                                           \
  }                                                                                  \
  REGISTER_SOLVER_CREATOR(type, New##type##Solver)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace caffe

// Programs expect this header to define Solver too.
#include "caffe/solver.hpp"
