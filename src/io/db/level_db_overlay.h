#pragma once

#include <memory>

namespace leveldb {
class Env;
}

namespace crema {

// LevelDB has no read-only mode: opening a database locks its folder and writes its journal out as
// a table. With this environment the files on disk are only read, and what LevelDB writes stays in
// memory, so many processes can read one database. Each DB::Open needs a new overlay.
std::unique_ptr<leveldb::Env> MakeLevelDbOverlay();

}  // namespace crema
