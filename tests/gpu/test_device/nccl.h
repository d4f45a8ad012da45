// The part of NCCL that crema uses, for ranks that are threads of one process.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

enum ncclResult_t { ncclSuccess, ncclInvalidUsage, ncclRemoteError, ncclInProgress };
enum ncclDataType_t { ncclFloat, ncclDouble };
enum ncclRedOp_t { ncclSum };

struct ncclUniqueId {
  long process;
  int number;
};
using ncclComm_t = struct TestCommunicator*;

#pragma GCC visibility push(default)
extern "C" {
ncclResult_t ncclGetUniqueId(ncclUniqueId* id);
ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int size, ncclUniqueId id, int rank);
ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream);
ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* error);
ncclResult_t ncclCommAbort(ncclComm_t communicator);
ncclResult_t ncclCommDestroy(ncclComm_t communicator);
const char* ncclGetErrorString(ncclResult_t result);
}
#pragma GCC visibility pop
