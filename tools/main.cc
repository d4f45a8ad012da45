#include "backend/cpu/blas.h"
#include "tools/command.h"

int main(int argc, char** argv) {
  crema::cpu::StopBlasThreads();
  return crema::tools::Main(argc, argv);
}
