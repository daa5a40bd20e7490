#include "ingest/csv_layout.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "ingest/lines.h"

namespace fulmar::ingest {
namespace {

constexpr size_t kSampleRows = 100;
constexpr size_t kMaxRecordBytes = 8 << 20;
// Of two that fit a file equally well, the earlier is less likely to be there by chance.
constexpr std::array<std::string_view, 4> kDelimiters{"\t", ";", ",", "|"};

bool IsBlank(std::string_view cell) { return sql::Trimmed(cell).empty(); }

struct Row {
  size_t Filled() const { return cells.size() - std::ranges::count_if(cells, IsBlank); }

  std::vector<std::string> cells;
  uint64_t line = 0;
  // Line breaks within the cells.
  uint64_t breaks = 0;
};

// The first rows of a file, as one delimiter splits them.
struct Sample {
  size_t CountWith(size_t width) const {
    return std::ranges::count_if(rows, [&](const Row& row) { return row.cells.size() == width; });
  }
  // The most common number of cells; of several, the first.
  size_t Width() const {
    const auto commonness = [&](const Row& row) { return CountWith(row.cells.size()); };
    return rows.empty() ? 0 : std::ranges::max_element(rows, {}, commonness)->cells.size();
  }
  // Splitting just the first row is a poor fit, but better than splitting none.
  double Fit() const {
    if (Width() > 1) return 1 + static_cast<double>(CountWith(Width())) / static_cast<double>(rows.size());
    return !rows.empty() && rows.front().cells.size() > 1 ? 1 : 0;
  }

  std::string delimiter;
  std::vector<Row> rows;
};

uint64_t CountBreaks(std::string_view cell) {
  uint64_t breaks = 0;
  for (size_t at = 0; at < cell.size(); ++at) {
    if (cell[at] == '\n' || (cell[at] == '\r' && !cell.substr(at).starts_with("\r\n"))) ++breaks;
  }
  return breaks;
}

class LayoutFinder {
 public:
  LayoutFinder(const LoadContext& context, const InputFile& file)
      : context_(context), options_(context.options), file_(file), skipped_lines_(options_.skip_lines.value_or(0)) {}

  CsvLayout Find() {
    const Sample sample = ChooseSample();
    const std::span<const Row> rows = std::span(sample.rows).subspan(FindFirstRow(sample));
    const Row& first = rows.front();
    if (first.cells.size() > sql::kMaxColumns) {
      throw Error(sqlstate::kLimitExceeded, "{}: it has more than {} columns", file_.name, sql::kMaxColumns);
    }
    CsvLayout layout{.delimiter = sample.delimiter, .lines_above = first.line - 1, .rows_above = first.line - 1};
    for (const Row* above = sample.rows.data(); above != &first; ++above) layout.rows_above -= above->breaks;
    layout.names.resize(first.cells.size());
    layout.has_spaces = first.cells.size() > 1 && std::all_of(first.cells.begin() + 1, first.cells.end(),
                                                              [](const auto& cell) { return cell.starts_with(' '); });
    if (!options_.has_header.has_value()) {
      RequireNames(rows);
      RequireNoData(rows);
    }
    if (options_.has_header.value_or(true)) {
      std::ranges::transform(first.cells, layout.names.begin(), sql::Trimmed);
      layout.lines_above += 1 + first.breaks;
      layout.rows_above += 1;
    }
    return layout;
  }

 private:
  std::vector<std::string> DelimitersToTry() {
    // Excel reads this first line as the name of the delimiter.
    constexpr std::string_view kHint = "sep=";
    LineReader lines(file_.path);
    const bool has_hint = !options_.skip_lines && lines.Next() && lines.Text().starts_with(kHint) &&
                          lines.Text().size() == kHint.size() + 1;
    if (has_hint) skipped_lines_ = 1;
    if (options_.delimiter == "tab" || options_.delimiter == "\\t") return {"\t"};
    if (!options_.delimiter.empty()) return {options_.delimiter};
    if (has_hint) return {lines.Text().substr(kHint.size())};
    if (options_.format == "tsv") return {"\t"};
    return {kDelimiters.begin(), kDelimiters.end()};
  }

  Sample ChooseSample() {
    const std::vector<std::string> delimiters = DelimitersToTry();
    std::optional<Sample> best;
    for (const std::string& delimiter : delimiters) {
      const size_t most = MostDelimitersInALine(delimiter);
      if (most == 0 && delimiters.size() > 1) continue;
      Sample sample = TakeSample(delimiter, most);
      if (!best || sample.Fit() > best->Fit()) best = std::move(sample);
    }
    if (delimiters.size() > 1 && (!best || best->Fit() == 0)) best = TakeSample(DelimiterOfOneColumn(), 1);
    if (!best || best->rows.empty()) throw Error(sqlstate::kBadData, "{}: the file has no rows", file_.name);
    return *std::move(best);
  }

  std::string DelimiterOfOneColumn() const { return file_.name.find(".tsv") == std::string::npos ? "," : "\t"; }

  size_t MostDelimitersInALine(const std::string& delimiter) const {
    LineReader lines(file_.path);
    lines.Skip(skipped_lines_);
    size_t most = 0;
    for (size_t line = 0; line < kSampleRows && lines.NextWithout(""); ++line) {
      most = std::max<size_t>(most, std::ranges::count(lines.Text(), delimiter.front()));
    }
    return most;
  }

  Sample TakeSample(const std::string& delimiter, size_t most_delimiters) const {
    // There is room for records that span lines. No cell is NULL but those past the end of a row.
    const size_t width = std::min(2 * most_delimiters + 16, sql::kMaxColumns + 1);
    const std::string reader = ReadCsv(file_.PathLiteral(), delimiter, width, skipped_lines_,
                                       "strict_mode = false, null_padding = true, parallel = false, nullstr = chr(10)");
    sql::Batch batch;
    try {
      batch = context_.session.Query(fmt::format("FROM {} LIMIT {}", reader, kSampleRows));
    } catch (const Error& error) {
      if (IsAboutData(error)) RequireUtf8(file_);
      throw InFile(file_.name, error);
    }

    Sample sample{.delimiter = delimiter};
    LineReader lines(file_.path);
    lines.Skip(skipped_lines_);
    for (size_t index = 0; index < batch.RowCount(); ++index) {
      Row row;
      for (const sql::Value& cell : batch.Row(index)) {
        if (cell.IsNull()) break;
        row.breaks += CountBreaks(row.cells.emplace_back(cell.As<std::string>()));
      }
      lines.NextWithout("");
      row.line = lines.Number();
      const bool is_record = lines.Text().find_first_not_of(BlanksBeside(delimiter)) != std::string::npos;
      lines.Skip(row.breaks);
      if (is_record) sample.rows.push_back(std::move(row));
    }
    return sample;
  }

  // Whether a cell is a number, a boolean, a date or a time.
  bool IsTyped(const std::string& cell) const {
    sql::ValueProfile profile;
    profile.AddField(cell, context_.functions.Moments());
    return profile.typed_values > 0;
  }

  // Whether most of the values below the first row are typed, in this column.
  bool IsTypedBelow(std::span<const Row> rows, size_t column) const {
    int balance = 0;
    for (const Row& row : rows.subspan(1)) {
      if (column < row.cells.size() && !IsBlank(row.cells[column])) balance += IsTyped(row.cells[column]) ? 1 : -1;
    }
    return balance > 0;
  }

  // Passes over a title or the like: rows that are mostly empty, above one that is plainly a header.
  size_t FindFirstRow(const Sample& sample) const {
    const std::vector<Row>& rows = sample.rows;
    const auto first = std::ranges::find_if(rows, [](const Row& row) { return row.Filled() > 0; });
    if (first == rows.end() || options_.has_header == false) return 0;
    if (options_.skip_lines || options_.has_header.has_value()) return first - rows.begin();

    const size_t width = sample.Width();
    const auto header = std::find_if(
        first, rows.end(), [&](const Row& row) { return row.cells.size() == width && 2 * row.Filled() > width; });
    if (header == first || header == rows.end() || !IsHeaderBelowTitle({first, header}, {header, rows.end()})) {
      return first - rows.begin();
    }
    context_.observer.Note(
        fmt::format("{}: the header is on line {}, and what is above it is left out; --skip overrules that", file_.name,
                    header->line));
    return header - rows.begin();
  }

  bool IsHeaderBelowTitle(std::span<const Row> title, std::span<const Row> table) const {
    const Row& header = table.front();
    if (std::ranges::any_of(header.cells, [&](const std::string& cell) { return IsTyped(cell); })) return false;
    if (title.back().Filled() == 0 || title.back().line + title.back().breaks + 1 < header.line) return true;
    if (std::ranges::any_of(title, [&](const Row& row) { return 2 * row.Filled() > header.cells.size(); }))
      return false;
    for (size_t column = 0; column < header.cells.size(); ++column) {
      if (IsTypedBelow(table, column)) return true;
    }
    return false;
  }

  // A title that was not recognised leaves most columns without a name.
  void RequireNames(std::span<const Row> rows) const {
    const size_t most_filled = std::ranges::max_element(rows, {}, &Row::Filled)->Filled();
    if (2 * rows.front().Filled() >= most_filled) return;
    throw Error(sqlstate::kBadData,
                "{} line {}: it names {} of {} columns; give --skip if the header is further down, or --delimiter or "
                "--header",
                file_.name, rows.front().line, rows.front().Filled(), most_filled);
  }

  // Taking a row of data for the header would lose it. One word above a column of numbers or dates rules that out.
  void RequireNoData(std::span<const Row> rows) const {
    const std::vector<std::string>& cells = rows.front().cells;
    const auto typed = std::ranges::find_if(cells, [&](const std::string& cell) { return IsTyped(cell); });
    if (typed == cells.end()) return;
    for (size_t column = 0; column < cells.size(); ++column) {
      const std::string_view cell = sql::Trimmed(cells[column]);
      const bool is_word = !cell.empty() && !sql::IsDigit(cell.front()) && !IsTyped(cells[column]);
      if (is_word && IsTypedBelow(rows, column)) return;
    }
    throw Error(sqlstate::kBadData,
                R"({} line {}: "{:.80}" looks like data, not a column's name; give --no-header or --header)",
                file_.name, rows.front().line, *typed);
  }

  const LoadContext& context_;
  const LoadOptions& options_;
  const InputFile& file_;
  uint64_t skipped_lines_;
};

}  // namespace

CsvLayout FindCsvLayout(const LoadContext& context, const InputFile& file) {
  return LayoutFinder(context, file).Find();
}

std::string ReadCsv(const std::string& paths, const std::string& delimiter, size_t count, uint64_t skipped_rows,
                    std::string_view more_options) {
  std::vector<std::string> columns(count);
  for (size_t index = 0; index < count; ++index) columns[index] = fmt::format("c{}: 'VARCHAR'", index);
  return fmt::format(
      R"(read_csv([{}], columns = {{{}}}, delim = {}, skip = {}, max_line_size = {}, buffer_size = {}, quote = '"', )"
      R"(escape = '"', allow_quoted_nulls = false, header = false, auto_detect = false, hive_partitioning = false, )"
      "compression = 'none', {})",
      paths, fmt::join(columns, ", "), sql::QuoteLiteral(delimiter), skipped_rows, kMaxRecordBytes, kMaxRecordBytes,
      more_options);
}

}  // namespace fulmar::ingest
