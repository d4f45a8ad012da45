#include "distributed/mpi_job.h"

#include <dlfcn.h>

#include <cstdlib>

#include "core/check.h"

namespace crema {
namespace {

int NumberIn(const char* variable) {
  const char* text = std::getenv(variable);
  return text ? std::atoi(text) : 0;
}

}  // namespace

std::shared_ptr<MpiJob> MpiJob::Join() {
  // Open MPI's launcher exports the job's size, as do MPICH's launcher and Slurm's PMI-2. PMIx
  // exports only a rank.
  const int launched = std::max(NumberIn("OMPI_COMM_WORLD_SIZE"), NumberIn("PMI_SIZE"));
  if (launched == 1 || (launched == 0 && !std::getenv("PMIX_RANK"))) return nullptr;

  // Open MPI's own plugins need its symbols to be global.
  void* library = dlopen("libcrema_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  void* entry = library ? dlsym(library, "CremaMpiJob") : nullptr;
  if (!entry)
    Fail("this is one rank of a job, but crema's MPI module cannot be loaded: ", dlerror());
  std::shared_ptr<MpiJob> job(reinterpret_cast<decltype(&CremaMpiJob)>(entry)(CREMA_VERSION));
  Require(job != nullptr, "libcrema_mpi.so is not from crema " CREMA_VERSION);
  Require(launched == 0 || job->size() == launched, "the launcher started ", launched,
          " ranks, but MPI finds ", job->size(),
          "; use the mpirun of the MPI that crema was built with, or srun --mpi=pmix");
  if (job->size() > 1) return job;
  job->Leave();
  return nullptr;
}

}  // namespace crema
