#include <fmt/ranges.h>

#include <regex>
#include <utility>

#include "ingest/column_types.h"
#include "ingest/input.h"
#include "ingest/lines.h"

namespace fulmar::ingest {
namespace {

constexpr std::string_view kBlanks = " \t";

class JsonInput final : public Input {
 public:
  JsonInput(const LoadContext& context, InputFile file) : context_(context), file_(std::move(file)) {
    name = file_.name;
    path = file_.PathLiteral();
    if (context.options.decimal_mark == "comma") {
      throw Error(sqlstate::kBadParameter, "{}: --decimal-mark comma does not apply to JSON", name);
    }
    sql::ValueProfile records = ProfileAllRecords();
    if (records.Has(sql::ValueProfile::kIrregular)) {
      throw Error(sqlstate::kLimitExceeded, "{}: its records have more than {} distinct keys", name, sql::kMaxColumns);
    }
    for (sql::ValueProfile& key : records.children) columns.push_back({.name = key.name, .profile = std::move(key)});
    spelling = SettleSpelling(context, ",", columns);
    if (columns.empty() && !context.session.Query(fmt::format("FROM {} LIMIT 1", Reader(path))).values.empty()) {
      throw Error(sqlstate::kBadData, "{} {}: a record must be an object with a key for each column", name, PlaceOf(1));
    }
  }

  std::string Records(const std::vector<std::string>& types, const std::string& paths) const override {
    std::vector<std::string> selected(columns.size());
    for (size_t index = 0; index < columns.size(); ++index) {
      selected[index] = fmt::format("struct_extract_at(fields, {}) AS c{}", index + 1, index);
    }
    return fmt::format("SELECT {} FROM (SELECT {} AS fields FROM {})", fmt::join(selected, ", "), Split(types),
                       Reader(paths));
  }

  std::string Place(uint64_t record) const override { return PlaceOf(record); }

  void CheckRecords(const std::vector<std::string>& types) const override {
    const std::string records = "FROM " + Reader(path);
    const sql::Batch bad = context_.session.Query(
        fmt::format("SELECT record FROM {} WHERE {} LIMIT 1", Numbered(records), Fails(Split(types))));
    if (bad.values.empty()) return;
    const auto record = bad.values[0].As<int64_t>();
    ThrowFailureAt(context_.session, records, record, Split(types), name + " " + PlaceOf(record));
  }

 private:
  static std::string Reader(const std::string& paths) {
    return fmt::format("read_json_objects([{}], format = 'auto', compression = 'none', hive_partitioning = false)",
                       paths);
  }

  std::string Split(const std::vector<std::string>& types) const {
    std::vector<std::string> fields(columns.size());
    for (size_t index = 0; index < columns.size(); ++index) {
      fields[index] = sql::QuoteIdentifier(columns[index].name) + " " + types[index];
    }
    return fmt::format("split_json(json, NULL::STRUCT({}))", fmt::join(fields, ", "));
  }

  // Records have lines of their own if the first does.
  std::string PlaceOf(uint64_t record) const {
    LineReader lines(file_.path);
    lines.NextWithout(kBlanks);
    const std::string_view first = sql::Trimmed(lines.Text());
    if (!first.starts_with('{') || !first.ends_with('}')) return fmt::format("record {}", record);
    while (--record > 0 && lines.NextWithout(kBlanks)) {
    }
    return fmt::format("line {}", lines.Number());
  }

  sql::ValueProfile ProfileAllRecords() const {
    try {
      // The first record goes first, so that it decides the order of the columns whichever thread is quickest.
      context_.session.Query(fmt::format("SELECT profile_json(json) FROM (FROM {} LIMIT 1)", Reader(path)));
      context_.session.Query(fmt::format("SELECT count(profile_json(json)) FROM {}", Reader(path)));
    } catch (const Error& error) {
      if (IsAboutData(error)) RequireUtf8(file_);
      throw Placed(error);
    }
    return context_.functions.TakeProfile().columns;
  }

  // DuckDB numbers the records that are not valid from 2.
  Error Placed(const Error& error) const {
    static const std::regex kMalformed(R"(at byte (\d+) in (?:line|record/value) (\d+): (.*?)\.?( Try .*)?$)");
    const std::string message(FirstLine(error));
    std::smatch match;
    if (!std::regex_search(message, match, kMalformed)) return InFile(name, error);
    return {error.State(),  "{} {}, byte {}: it is not valid JSON: {}",
            name,           PlaceOf(std::max(std::stoull(match[2]), 2ULL) - 1),
            match[1].str(), match[3].str()};
  }

  const LoadContext& context_;
  InputFile file_;
};

}  // namespace

std::unique_ptr<Input> OpenJson(const LoadContext& context, InputFile file) {
  return std::make_unique<JsonInput>(context, std::move(file));
}

}  // namespace fulmar::ingest
