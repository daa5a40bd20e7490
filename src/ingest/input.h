#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/files.h"
#include "ingest/load_context.h"
#include "sql/load/value_profile.h"

namespace fulmar::ingest {

// The type of a column that a Parquet or Arrow file declares to be always NULL.
inline constexpr std::string_view kNullType = R"("NULL")";

struct InputColumn {
  std::string name;
  // Empty in a text file, whose columns have a profile instead.
  std::string type;
  sql::ValueProfile profile;
};

// A file or a query that a load takes rows from. Once it is open, its columns are known, and all values of a text
// file have been seen.
class Input {
 public:
  virtual ~Input() = default;

  // A query with the columns c0, c1 and so on. `types` says what each will become, and `paths` is a list in SQL of
  // this input's path and perhaps of others'. Inputs for which all else is equal can be read together in that way.
  virtual std::string Records(const std::vector<std::string>& types, const std::string& paths) const = 0;

  // Where a record of that query is, counting from 1, as in "line 12".
  virtual std::string Place(uint64_t record) const { return "row " + std::to_string(record); }

  // Throws an error with its place if a record can't be split into columns of these types.
  virtual void CheckRecords(const std::vector<std::string>& /*types*/) const {}

  std::string name;
  // As a literal. Empty if the input can't be read together with others.
  std::string path;
  std::vector<InputColumn> columns;
  sql::Spelling spelling;
  // A condition on the columns that holds for the records to load.
  std::string filter = "true";
};

// With the one of the functions below that suits its format.
std::unique_ptr<Input> OpenInput(const LoadContext& context, const InputFile& file, ScratchFolder& scratch);
std::unique_ptr<Input> OpenCsv(const LoadContext& context, InputFile file, ScratchFolder& scratch);
std::unique_ptr<Input> OpenJson(const LoadContext& context, InputFile file);
std::unique_ptr<Input> OpenParquet(const LoadContext& context, const InputFile& file);
std::unique_ptr<Input> OpenArrowFile(const LoadContext& context, const InputFile& file);
std::unique_ptr<Input> OpenQuery(const LoadContext& context, const std::string& name, const std::string& query);

// The rows of a query, with their number in a further column, `record`.
inline std::string Numbered(const std::string& query) {
  return "(SELECT *, row_number() OVER () AS record FROM (" + query + "))";
}

// A condition that holds where computing an expression fails.
inline std::string Fails(const std::string& expression) { return "TRY(hash(" + expression + ")) IS NULL"; }

// Computes an expression that fails for this record of a query, and throws its error with `place` before it.
[[noreturn]] void ThrowFailureAt(sql::Session& session, const std::string& query, uint64_t record,
                                 const std::string& expression, const std::string& place);

}  // namespace fulmar::ingest
