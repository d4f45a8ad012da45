#pragma once

#include <cstdint>
#include <functional>

namespace crema::cpu {

// Calls job(index) for each index below `count`, on this thread and any idle workers. It is for
// slow host work, such as decoding. If jobs throw, it rethrows the exception with the lowest index.
void RunJobs(int64_t count, const std::function<void(int64_t)>& job);

}  // namespace crema::cpu
