#pragma once

#include <chrono>

namespace fulmar::sql {

class Database;
class Upkeep;

// Compacts a database's tables, applies their rules and builds their rollups, for as long as it exists. With an
// interval of zero it does none of that. The database outlives it.
class BackgroundUpkeep {
 public:
  BackgroundUpkeep(Database& database, std::chrono::milliseconds interval);
  BackgroundUpkeep(const BackgroundUpkeep&) = delete;
  BackgroundUpkeep& operator=(const BackgroundUpkeep&) = delete;
  // Abandons the work in hand, which takes about as long as encoding one tablet.
  ~BackgroundUpkeep();

 private:
  Upkeep& upkeep_;
};

}  // namespace fulmar::sql
