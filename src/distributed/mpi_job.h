// The boundary between crema and its MPI module, which is loaded only under an MPI launcher.
#pragma once

#include <memory>

#include "backend/group.h"

namespace crema {

class MpiJob : public Group {
 public:
  // Joins the job that this process was launched in, or returns null if it is the only rank. Throws
  // if there are other ranks that it cannot reach. A process may call this only once.
  static std::shared_ptr<MpiJob> Join();

  // The last call must be one of these. Leave ends normally, and every rank must call it. Any one
  // rank can call Abort, which ends the whole job with status 1.
  virtual void Leave() = 0;
  [[noreturn]] virtual void Abort() = 0;
};

}  // namespace crema

// The module's one exported function. It returns null if it was built with another version.
extern "C" [[gnu::visibility("default")]] crema::MpiJob* CremaMpiJob(const char* version);
