#pragma once

#include <memory>
#include <vector>

#include "backend/group.h"

namespace crema {

// Returns one Group for each rank of a job whose ranks are threads of this process.
std::vector<std::shared_ptr<Group>> MakeThreadGroup(int size);

}  // namespace crema
