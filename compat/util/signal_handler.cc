#include "caffe/util/signal_handler.h"

#include <atomic>

namespace caffe {
namespace {

std::atomic<bool> has_interrupt = false, has_hangup = false;

}  // namespace

SignalHandler::SignalHandler(SolverAction::Enum on_interrupt, SolverAction::Enum on_hangup)
    : on_interrupt_(on_interrupt),
      on_hangup_(on_hangup),
      earlier_interrupt_(std::signal(SIGINT, [](int) { has_interrupt = true; })),
      earlier_hangup_(std::signal(SIGHUP, [](int) { has_hangup = true; })) {}

SignalHandler::~SignalHandler() {
  std::signal(SIGINT, earlier_interrupt_);
  std::signal(SIGHUP, earlier_hangup_);
}

ActionCallback SignalHandler::GetActionFunction() {
  return [this] {
    if (has_hangup.exchange(false)) return on_hangup_;
    return has_interrupt.exchange(false) ? on_interrupt_ : SolverAction::NONE;
  };
}

}  // namespace caffe
