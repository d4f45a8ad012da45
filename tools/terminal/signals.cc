#include "tools/terminal/signals.h"

#include <atomic>
#include <csignal>

namespace crema::tools {
namespace {

std::atomic<bool> wants_stop = false, wants_snapshot = false;

void Catch(int signal, const std::string& effect, const char* flag) {
  struct sigaction action {};
  // A run under nohup must outlive its terminal.
  const bool is_ignored = sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
  if (signal == SIGHUP && is_ignored && effect == "stop") return;
  action.sa_flags = SA_RESTART;
  if (effect == "stop") {
    action.sa_handler = [](int) { wants_stop = true; };
  } else if (effect == "snapshot") {
    action.sa_handler = [](int) { wants_snapshot = true; };
  } else {
    Require(effect == "none", flag, " must be stop, snapshot or none, not ", Quoted(effect));
    action.sa_handler = SIG_IGN;
  }
  sigaction(signal, &action, nullptr);
}

}  // namespace

void CatchSignals(const std::string& sigint_effect, const std::string& sighup_effect) {
  Catch(SIGINT, sigint_effect, "--sigint_effect");
  Catch(SIGHUP, sighup_effect, "--sighup_effect");
  Catch(SIGTERM, "stop", "");
}

SolverObserver::Request TakeSignalRequest() {
  if (wants_snapshot.exchange(false)) return SolverObserver::Request::kSnapshot;
  return wants_stop ? SolverObserver::Request::kStop : SolverObserver::Request::kNone;
}

}  // namespace crema::tools
