#pragma once

#include <cstdint>
#include <functional>

namespace crema::cpu {

// Calls job(index) for each index below `count`, on this thread and any idle workers. It is for
// slow host work, such as decoding. If jobs throw, this throws what the one with the lowest index
// did.
void RunJobs(int64_t count, const std::function<void(int64_t)>& job);

}  // namespace crema::cpu
