#pragma once

#include <cstdint>
#include <string>

namespace fulmar::replicate {

// Asks that one object of the target be made equal to what the source has when the job runs, or be dropped if the
// source has none. So a job can be run twice, and two that are waiting with the same texts are one.
//
// A table's own jobs run in order, and alone. Those of its parts run side by side while it has none of its own.
struct Job {
  std::string table;  // As people name it: "sales.orders", or "sales" for a schema or database.
  std::string part;   // A partition. Empty for the table itself.
  // After a rename, the table's old name. The job is in order with that name's jobs too.
  std::string old_table;
  std::string detail;  // The route's own.
  // When the oldest change that it carries was made, since 1970. Lag is counted from here.
  int64_t changed_microseconds = 0;
  // It comes from a comparison, and not from a fresh change. It gives way to fresh ones, and has no lag.
  bool is_backfill = false;
};

}  // namespace fulmar::replicate
