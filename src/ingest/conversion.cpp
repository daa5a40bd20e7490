#include "ingest/conversion.h"

#include <fmt/ranges.h>

#include <span>

namespace fulmar::ingest {
namespace {

// Each note costs a search of a file.
constexpr size_t kMaxTextNotes = 10;

// A balanced tree, since the depth of a statement is limited.
std::string UnionOf(std::span<const std::string> queries) {
  if (queries.size() == 1) return queries.front();
  const size_t half = queries.size() / 2;
  return fmt::format("({}) UNION ALL ({})", UnionOf(queries.first(half)), UnionOf(queries.subspan(half)));
}

}  // namespace

std::string Conversion::Query() const {
  struct Group {
    const Input* first;
    std::string query_without_paths;
    std::string paths;
  };
  // One reader for many files can give each thread its own file.
  std::vector<Group> groups;
  for (const auto& input : inputs_) {
    if (input->columns.empty()) continue;
    std::string query = QueryOf(*input, "");
    if (!groups.empty() && !input->path.empty() && groups.back().query_without_paths == query) {
      groups.back().paths += ", " + input->path;
    } else {
      groups.push_back({input.get(), std::move(query), input->path});
    }
  }
  std::vector<std::string> queries(groups.size());
  std::ranges::transform(groups, queries.begin(),
                         [&](const Group& group) { return QueryOf(*group.first, group.paths); });
  return fmt::format("FROM ({})", UnionOf(queries));
}

void Conversion::ThrowFirstFailure() const {
  for (const auto& input : inputs_) {
    if (!input->columns.empty()) ThrowFirstFailure(*input);
  }
}

void Conversion::NoteTextColumns() const {
  size_t notes = 0;
  for (const TargetColumn& target : targets_) {
    if (target.type != "VARCHAR" || target.is_chosen) continue;
    sql::ValueProfile all;
    for (const auto& input : inputs_) {
      if (const InputColumn* column = FindColumn(input->columns, target.name)) all.Merge(column->profile);
    }
    if (all.typed_values == 0 || all.typed_values < all.text_values) continue;
    context_.observer.Note(fmt::format(R"(column "{}" is text, because {}; --null or --types overrules that)",
                                       target.name,
                                       ++notes <= kMaxTextNotes ? WhyText(target) : "of a few of its values"));
  }
}

std::vector<std::string> Conversion::TypesOf(const Input& input) const {
  std::vector<std::string> types(input.columns.size());
  std::ranges::transform(input.columns, types.begin(),
                         [&](const InputColumn& column) { return FindColumn(targets_, column.name)->type; });
  return types;
}

std::string Conversion::Expression(const Input& input, const TargetColumn& target) const {
  const InputColumn* column = FindColumn(input.columns, target.name);
  if (column == nullptr) return fmt::format("CAST(({}) AS {})", target.default_sql, target.type);
  const std::string value = fmt::format("c{}", column - input.columns.data());
  std::string cast = fmt::format("CAST({} AS {})", value, target.type);
  if (column->type == target.type || target.type == "VARCHAR") return cast;
  if (column->type.empty() || column->type == "VARCHAR") {
    return fmt::format("CAST(respell({0}, NULL::{1}, {2}, {3}, {4}) AS {1})", value, target.type,
                       static_cast<int>(input.spelling.decimal_mark), static_cast<int>(input.spelling.date_order),
                       target.is_chosen);
  }
  // Nobody declares a FLOAT column and expects it not to round.
  if (target.is_chosen || target.type == "FLOAT" || column->type == kNullType) return cast;
  return fmt::format("unchanged({0}, TRY_CAST({0} AS {1}) IS NOT DISTINCT FROM {2}, {2})", cast, column->type, value);
}

std::string Conversion::QueryOf(const Input& input, const std::string& paths) const {
  std::vector<std::string> selected(targets_.size());
  std::ranges::transform(targets_, selected.begin(), [&](const TargetColumn& target) {
    return Expression(input, target) + " AS " + sql::QuoteIdentifier(target.name);
  });
  // The filter is apart from the aliases, which may be names such as c0.
  return fmt::format("SELECT {} FROM (FROM ({}) WHERE {})", fmt::join(selected, ", "),
                     input.Records(TypesOf(input), paths), input.filter);
}

void Conversion::ThrowFirstFailure(const Input& input) const {
  input.CheckRecords(TypesOf(input));
  // Test 2n finds a value that target n refuses, and test 2n + 1 a NULL.
  // The optimizer would lift parts of the first test out of its TRY, so that one tests nothing.
  std::string tests = "WHEN record = 0 THEN NULL";
  for (size_t index = 0; index < targets_.size(); ++index) {
    if (FindColumn(input.columns, targets_[index].name) == nullptr) continue;
    const std::string expression = Expression(input, targets_[index]);
    tests += fmt::format(" WHEN {} THEN {}", Fails(expression), 2 * index);
    if (targets_[index].not_null) tests += fmt::format(" WHEN TRY({} IS NULL) THEN {}", expression, 2 * index + 1);
  }
  const std::string records = input.Records(TypesOf(input), input.path);
  sql::Batch failure;
  try {
    failure = context_.session.Query(
        fmt::format("SELECT record, CASE {} END AS test FROM {} WHERE {} AND test IS NOT NULL LIMIT 1", tests,
                    Numbered(records), input.filter));
  } catch (const Error& error) {
    throw InFile(input.name, error);
  }
  if (failure.values.empty()) return;

  const auto record = failure.values[0].As<int64_t>();
  const auto test = failure.values[1].As<int64_t>();
  const TargetColumn& target = targets_[test / 2];
  const std::string place = fmt::format(R"({} {}, column "{}")", input.name, input.Place(record), target.name);
  if (test % 2 == 1)
    throw Error(sqlstate::kNotNullViolation, "{}: there is no value, but the column is NOT NULL", place);
  ThrowFailureAt(context_.session, records, record, Expression(input, target), place);
}

std::string Conversion::WhyText(const TargetColumn& target) const {
  for (const auto& input : inputs_) {
    const InputColumn* column = FindColumn(input->columns, target.name);
    if (column == nullptr || column->profile.text_example.empty()) continue;
    const std::string_view example = sql::Trimmed(column->profile.text_example);
    const sql::Value parameter = std::string(example);
    const sql::Batch found = context_.session.Query(
        fmt::format("SELECT record FROM {} WHERE trim(c{}, ' ' || chr(9)) = $1 LIMIT 1",
                    Numbered(input->Records(TypesOf(*input), input->path)), column - input->columns.data()),
        {&parameter, 1});
    if (found.values.empty()) continue;
    return fmt::format(R"({} {} has "{}")", input->name, input->Place(found.values[0].As<int64_t>()), example);
  }
  return "no other type holds all its values unchanged";
}

}  // namespace fulmar::ingest
