// The boundary between crema and its MPI module, which is loaded only under an MPI launcher.
#pragma once

#include <memory>

#include "backend/group.h"

namespace crema {

class MpiJob : public Group {
 public:
  // This process's end of the job that it was launched in, or null if it is alone. Throws if there
  // are other ranks that it cannot reach. A process may call it once.
  static std::shared_ptr<MpiJob> Join();

  // One of these two comes last. Every rank must Leave, but any one can end the job with status 1.
  virtual void Leave() = 0;
  [[noreturn]] virtual void Abort() = 0;
};

}  // namespace crema

// The module's one exported function. It returns null if it was built with another version.
extern "C" [[gnu::visibility("default")]] crema::MpiJob* CremaMpiJob(const char* version);
