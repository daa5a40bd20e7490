#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sql/database.h"
#include "sql/load/spelling.h"
#include "sql/load/value_profile.h"

struct ArrowArrayStream;

namespace fulmar::sql {

// Starts reading the Arrow file at a path. The caller releases the stream.
using ArrowOpener = std::function<void(const std::string& path, ArrowArrayStream& stream)>;

// What profile_fields or profile_json saw.
struct RecordProfile {
  // Has a child for each argument of profile_fields, or for each key of the JSON records.
  ValueProfile columns;
  // The calls of profile_fields in which every field was blank.
  uint64_t blank_records = 0;
};

// Adds the SQL functions that a load is made of to a database, for as long as that is open. They ignore the limits on
// file access, so the database must be the load's own.
//
//   profile_fields(text, ...)      adds one CSV record to the profile
//   profile_json(record)           adds one JSON record to the profile
//   split_json(record, NULL::T)    the record as a struct of the shape of T, with text for every value
//   respell(text, NULL::T, decimal_mark, date_order, type_is_chosen)    see Respell
//   unchanged(value, is_unchanged, original)    the value; an error about the original unless is_unchanged
//   read_arrow(path)               the rows of an Arrow file
class LoadFunctions {
 public:
  // `date_pattern` is as for MomentReader.
  LoadFunctions(Database& database, const std::string& date_pattern, ArrowOpener open_arrow);

  const MomentReader& Moments() const;
  // Returns the profile so far and starts an empty one. No query may be running.
  RecordProfile TakeProfile();

  // While this is true, an INSERT doesn't sort its rows, and fails with sqlstate::kOutOfOrder if they needed it.
  void AssumeRowsInOrder(bool assume);

  struct State;

 private:
  Instance& instance_;
  std::shared_ptr<State> state_;
};

// The parts of a name such as sales."Q1 2024", without their quotes.
std::vector<std::string> SplitQualifiedName(const std::string& name);

}  // namespace fulmar::sql
