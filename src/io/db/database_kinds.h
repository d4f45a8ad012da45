// The two kinds behind database.h. A writer's errors name `path`, while it writes to `folder`.
#pragma once

#include "io/db/database.h"

namespace crema {

std::unique_ptr<DatabaseReader> ReadLevelDb(const std::string& path);
std::unique_ptr<DatabaseReader> ReadLmdb(const std::string& path);
std::unique_ptr<DatabaseWriter::Store> WriteLevelDb(const std::string& folder,
                                                    const std::string& path);
std::unique_ptr<DatabaseWriter::Store> WriteLmdb(const std::string& folder,
                                                 const std::string& path);

}  // namespace crema
