// This is separate from the commands, so that Python's extension can link it without their flags.
#include <glog/logging.h>

#include "tools/command.h"

namespace crema::tools {

void StartLogging() {
  FLAGS_log_year_in_prefix = false;
  (FLAGS_log_dir.empty() ? FLAGS_logtostderr : FLAGS_alsologtostderr) = true;
  if (!google::IsGoogleLoggingInitialized()) google::InitGoogleLogging("crema");
}

}  // namespace crema::tools
