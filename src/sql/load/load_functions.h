#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sql/load/spelling.h"
#include "sql/load/value_profile.h"
#include "sql/session.h"

struct ArrowArrayStream;

namespace fulmar::sql {

struct Instance;

// Starts reading the Arrow file at a path. The caller releases the stream.
using ArrowOpener = std::function<void(const std::string& path, ArrowArrayStream& stream)>;

// What profile_fields or profile_json saw.
struct RecordProfile {
  // Has a child for each argument of profile_fields, or for each key of the JSON records.
  ValueProfile columns;
  // The calls of profile_fields in which every field was blank.
  uint64_t blank_records = 0;
};

// While it lives, one session can call the SQL functions that a load is made of. The session outlives it.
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
  LoadFunctions(Session& session, const std::string& date_pattern, ArrowOpener open_arrow);
  ~LoadFunctions();

  // Lets the session reach the files in a folder of the spill folder.
  void AllowFolder(const std::filesystem::path& folder);

  const MomentReader& Moments() const;
  // Returns the profile so far and starts an empty one. No query may be running.
  RecordProfile TakeProfile();

  // While this is true, an INSERT doesn't sort its rows, and fails with sqlstate::kOutOfOrder if they needed it.
  void AssumeRowsInOrder(bool assume);

  struct State;

 private:
  std::unique_ptr<State> state_;
};

// Called once, as a database opens.
void RegisterLoadFunctions(Instance& instance);

// The parts of a name such as sales."Q1 2024", without their quotes.
std::vector<std::string> SplitQualifiedName(const std::string& name);

}  // namespace fulmar::sql
