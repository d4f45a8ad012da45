#pragma once

#include <memory>
#include <vector>

#include "backend/group.h"

namespace crema {

// The ends of a job whose ranks are threads of this process, one for each.
std::vector<std::shared_ptr<Group>> MakeThreadGroup(int size);

}  // namespace crema
