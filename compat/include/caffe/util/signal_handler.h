#pragma once

#include <csignal>

#include "caffe/solver.hpp"

namespace caffe {

// While this object lives, SIGINT and SIGHUP request the given actions. Pass GetActionFunction() to
// Solver::SetActionFunction.
class SignalHandler {
 public:
  SignalHandler(SolverAction::Enum on_interrupt, SolverAction::Enum on_hangup);
  SignalHandler(const SignalHandler&) = delete;
  SignalHandler& operator=(const SignalHandler&) = delete;
  ~SignalHandler();

  ActionCallback GetActionFunction();

 private:
  SolverAction::Enum on_interrupt_, on_hangup_;
  void (*earlier_interrupt_)(int), (*earlier_hangup_)(int);
};

}  // namespace caffe
