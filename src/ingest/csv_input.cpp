#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "ingest/column_types.h"
#include "ingest/csv_layout.h"
#include "ingest/input.h"
#include "ingest/lines.h"

namespace fulmar::ingest {
namespace {

// DuckDB keeps each row that it rejects in memory.
constexpr size_t kMaxLinesOfSpaces = 10'000;

std::string FieldList(size_t count) {
  std::string list = "c0";
  for (size_t index = 1; index < count; ++index) list += fmt::format(", c{}", index);
  return list;
}

class CsvInput final : public Input {
 public:
  CsvInput(const LoadContext& context, InputFile file, ScratchFolder& scratch)
      : context_(context), file_(std::move(file)), layout_(FindCsvLayout(context, file_)) {
    name = file_.name;
    path = file_.PathLiteral();
    sql::RecordProfile profile = ProfileAllRecords(scratch);
    NameColumns(std::move(profile.columns.children));
    spelling = SettleSpelling(context, layout_.delimiter, columns);
    if (profile.blank_records > 0 && !context.options.keep_empty_rows && !columns.empty()) {
      filter = fmt::format("trim(concat({}), ' ' || chr(9)) <> ''", FieldList(columns.size()));
      context.observer.Note(fmt::format("{}: {} empty {} left out; --keep-empty-rows loads them as NULLs", name,
                                        profile.blank_records, profile.blank_records == 1 ? "row is" : "rows are"));
    }
  }

  std::string Records(const std::vector<std::string>& /*types*/, const std::string& paths) const override {
    std::vector<std::string> selected;
    selected.reserve(fields_.size());
    for (size_t index = 0; index < fields_.size(); ++index) {
      selected.push_back(fmt::format("{} AS c{}", Field(fields_[index]), index));
    }
    return fmt::format("SELECT {} FROM {}", fmt::join(selected, ", "), Reader(paths));
  }

  std::string Place(uint64_t record) const override {
    const std::string query =
        fmt::format(R"(SELECT len(regexp_extract_all(concat_ws(',', {}), '\r\n?|\n')) FROM {} LIMIT {})",
                    FieldList(layout_.names.size()), Reader(path), record);
    const auto breaks_in_records = context_.session.Execute(context_.session.Split(query).at(0), {});
    LineReader lines(file_.path);
    lines.Skip(layout_.lines_above);
    uint64_t line = 0;
    for (sql::Batch batch; breaks_in_records->Next(batch);) {
      for (const sql::Value& breaks : batch.values) {
        // With one column, a blank line is a record.
        if (layout_.names.size() == 1) {
          lines.Next();
        } else {
          lines.NextWithout(BlanksBeside(layout_.delimiter));
        }
        line = lines.Number();
        lines.Skip(breaks.As<int64_t>());
      }
    }
    return fmt::format("line {}", line);
  }

 private:
  std::string Field(size_t index) const {
    if (!layout_.has_spaces || index == 0) return fmt::format("c{}", index);
    return fmt::format("CASE WHEN c{0} = ' ' THEN NULL WHEN c{0} ^@ ' ' THEN c{0}[2:] ELSE c{0} END", index);
  }

  std::string Reader(const std::string& paths, std::string_view error_handling = "") const {
    std::string nulls = "''";
    for (const std::string& text : context_.options.null_texts) {
      nulls += ", " + sql::QuoteLiteral(text) + (layout_.has_spaces ? ", " + sql::QuoteLiteral(" " + text) : "");
    }
    if (has_lines_of_spaces_) error_handling = ", ignore_errors = true";
    return ReadCsv(paths, layout_.delimiter, layout_.names.size(), layout_.rows_above,
                   fmt::format("nullstr = [{}]{}", nulls, error_handling));
  }

  sql::RecordProfile Profile(std::string_view error_handling) const {
    context_.functions.TakeProfile();
    context_.session.Query(fmt::format("SELECT count(profile_fields({})) FROM {}", FieldList(layout_.names.size()),
                                       Reader(path, error_handling)));
    return context_.functions.TakeProfile();
  }

  // DuckDB's strict reading comes first. It also refuses two harmless things: mixed line ends, and lines of spaces.
  sql::RecordProfile ProfileAllRecords(ScratchFolder& scratch) {
    try {
      return Profile("");
    } catch (const Error& error) {
      if (!IsAboutData(error)) throw InFile(name, error);
      RequireUtf8(file_);
      if (FirstLine(error).find("invalid state") != std::string_view::npos) {
        const std::filesystem::path copy = scratch.NewFile();
        CopyWithUnixLineEnds(std::exchange(file_.path, copy), copy);
        path = file_.PathLiteral();
        context_.observer.Note(fmt::format("{}: it has more than one kind of line end; all are read as LF", name));
      }
    }
    try {
      context_.session.Query("DROP TABLE IF EXISTS temp.main.reject_errors");
      context_.session.Query("DROP TABLE IF EXISTS temp.main.reject_scans");
      sql::RecordProfile profile =
          Profile(fmt::format(", store_rejects = true, rejects_limit = {}", kMaxLinesOfSpaces + 1));
      has_lines_of_spaces_ = CountRejectedLinesOfSpaces() > 0;
      return profile;
    } catch (const Error& error) {
      throw error.State() == sqlstate::kBadCopyData ? error : InFile(name, error);
    }
  }

  // Throws for the first rejected row that is anything else.
  size_t CountRejectedLinesOfSpaces() const {
    const sql::Batch rejects = context_.session.Query(
        "SELECT csv_line, line_byte_position::BIGINT, column_idx::BIGINT, error_type::VARCHAR, error_message "
        "FROM temp.main.reject_errors ORDER BY line_byte_position, column_idx");
    const std::string blanks = std::string(BlanksBeside(layout_.delimiter)) + "\r\n";
    for (size_t index = 0; index < rejects.RowCount(); ++index) {
      const auto reject = rejects.Row(index);
      if (reject[0].As<std::string>().find_first_not_of(blanks) != std::string::npos) Refuse(reject);
    }
    if (rejects.RowCount() > kMaxLinesOfSpaces) {
      throw Error(sqlstate::kLimitExceeded, "more than {} of its rows are nothing but spaces", kMaxLinesOfSpaces);
    }
    return rejects.RowCount();
  }

  [[noreturn]] void Refuse(std::span<const sql::Value> reject) const {
    LineReader lines(file_.path);
    // The position may be that of the line ends before the row.
    while (lines.NextWithout("") && lines.BytesRead() <= static_cast<uint64_t>(reject[1].As<int64_t>())) {
    }
    const size_t count = layout_.names.size();
    const size_t field = reject[2].IsNull() ? 0 : reject[2].As<int64_t>();
    const auto& kind = reject[3].As<std::string>();
    std::string place = fmt::format("{} line {}", name, lines.Number());
    std::string reason = reject[4].As<std::string>();
    if (kind == "MISSING COLUMNS") {
      place += ", column " + ColumnLabel(field);
      reason = fmt::format("the row ends after {} of {} fields", field, count);
    } else if (kind == "TOO MANY COLUMNS") {
      place += fmt::format(", column {}", count + 1);
      reason = fmt::format(
          "the row has more than {} {}; quote values that hold the delimiter, or give --delimiter or --skip", count,
          count == 1 ? "field" : "fields");
    } else if (kind == "UNQUOTED VALUE") {
      place += ", column " + ColumnLabel(field - 1);
      reason = "a quote is not closed, or text follows it; a quote within quotes is written twice";
    }
    throw Error(sqlstate::kBadCopyData, "{}: {}\n  {:.200}", place, reason, lines.Text());
  }

  std::string ColumnLabel(size_t field) const {
    const bool is_named = field < layout_.names.size() && !layout_.names[field].empty();
    return is_named ? '"' + layout_.names[field] + '"' : std::to_string(field + 1);
  }

  // A column with neither a name nor a value is what a delimiter at the end of each line leaves.
  void NameColumns(std::vector<sql::ValueProfile> profiles) {
    profiles.resize(layout_.names.size());
    const bool has_header = context_.options.has_header.value_or(true);
    for (size_t field = 0; field < profiles.size(); ++field) {
      const std::string& given = layout_.names[field];
      if (has_header && given.empty() && profiles[field].traits == 0) continue;
      const std::string wanted = given.empty() ? fmt::format("column{}", field + 1) : given;
      std::string unique = wanted;
      const auto is_taken = [&](const InputColumn& column) { return sql::EqualsIgnoringCase(column.name, unique); };
      for (int copy = 2; std::ranges::any_of(columns, is_taken); ++copy) unique = fmt::format("{}_{}", wanted, copy);
      if (unique != wanted) {
        context_.observer.Note(fmt::format(R"({}: a second column "{}" is named "{}")", name, wanted, unique));
      }
      columns.push_back({.name = unique, .profile = std::move(profiles[field])});
      fields_.push_back(field);
    }
  }

  const LoadContext& context_;
  InputFile file_;
  CsvLayout layout_;
  // The field of each column.
  std::vector<size_t> fields_;
  bool has_lines_of_spaces_ = false;
};

}  // namespace

std::unique_ptr<Input> OpenCsv(const LoadContext& context, InputFile file, ScratchFolder& scratch) {
  return std::make_unique<CsvInput>(context, std::move(file), scratch);
}

}  // namespace fulmar::ingest
