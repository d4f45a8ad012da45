#include "io/db/mapping_faults.h"

#include <array>
#include <csetjmp>
#include <csignal>
#include <mutex>

namespace crema {
namespace {

std::array<struct sigaction, NSIG> earlier_actions;
thread_local sigjmp_buf* escape = nullptr;

void OnFault(int signal, siginfo_t* details, void* context) {
  if (escape) siglongjmp(*escape, 1);
  const struct sigaction& earlier = earlier_actions[signal];
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
    // A real fault recurs when this handler returns, but a signal that a process sent must be
    // raised again.
    sigaction(signal, &earlier, nullptr);
    if (details->si_code <= 0) raise(signal);
  } else if (earlier.sa_flags & SA_SIGINFO) {
    earlier.sa_sigaction(signal, details, context);
  } else {
    earlier.sa_handler(signal);
  }
}

void InstallHandlers() {
  struct sigaction action {};
  action.sa_sigaction = OnFault;
  // The signal is never blocked, so that the jump needs no system call to restore a mask.
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE})
    sigaction(signal, &action, &earlier_actions[signal]);
}

}  // namespace

bool RunsWithoutFault(const std::function<void()>& read) {
  static std::once_flag installed;
  std::call_once(installed, InstallHandlers);
  const struct Scope {
    sigjmp_buf* outer = escape;
    ~Scope() { escape = outer; }
  } scope;
  sigjmp_buf here;
  if (sigsetjmp(here, /*savemask=*/0) != 0) return false;
  escape = &here;
  read();
  return true;
}

}  // namespace crema
