// The LMDB and LevelDB implementations of database.h. A writer writes to `folder`, but its errors
// name `path`.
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
