#include "ingest/target_columns.h"

#include <fmt/ranges.h>

#include <set>

#include "ingest/column_types.h"

namespace fulmar::ingest {
namespace {

template <typename Columns>
std::string NamesOf(const Columns& columns) {
  std::vector<std::string_view> names;
  names.reserve(columns.size());
  for (const auto& column : columns) names.push_back(column.name);
  return fmt::to_string(fmt::join(names, ", "));
}

// The type that SQL gives to values of all these types together, in its usual spelling.
std::string CommonType(sql::Session& session, const std::set<std::string>& types) {
  const std::string query = fmt::format("DESCRIBE SELECT NULL::{}", fmt::join(types, " UNION ALL SELECT NULL::"));
  return session.Query(query).Row(0)[1].As<std::string>();
}

std::string InferType(const LoadContext& context, const Inputs& inputs, const std::string& name) {
  sql::ValueProfile texts;
  std::set<std::string> types;
  for (const auto& input : inputs) {
    const InputColumn* column = FindColumn(input->columns, name);
    if (column == nullptr) continue;
    texts.Merge(column->profile);
    if (!column->type.empty() && column->type != kNullType) types.insert(column->type);
  }
  if (texts.traits != 0 || types.empty()) types.insert(TypeFor(texts));
  return types.size() == 1 ? *types.begin() : CommonType(context.session, types);
}

// Columns that only some inputs have are as likely to be a mistake as not.
void NoteMissingColumns(const LoadContext& context, const Inputs& inputs, const std::vector<TargetColumn>& targets) {
  for (const TargetColumn& target : targets) {
    const auto lacking = std::ranges::find_if(inputs, [&](const auto& input) {
      return !input->columns.empty() && FindColumn(input->columns, target.name) == nullptr;
    });
    if (lacking == inputs.end()) continue;
    context.observer.Note(
        fmt::format(R"({} has no column "{}", so its rows get {})", (*lacking)->name, target.name, target.default_sql));
  }
}

void RequireColumnsOfChosenTypes(const std::vector<TargetColumn>& chosen, const std::vector<TargetColumn>& targets) {
  for (const TargetColumn& choice : chosen) {
    if (FindColumn(targets, choice.name) != nullptr) continue;
    throw Error(sqlstate::kUndefinedColumn, R"(--types: there is no column "{}"; the columns are {})", choice.name,
                NamesOf(targets));
  }
}

void RequireFit(const LoadContext& context, const Input& input, const std::vector<TargetColumn>& table) {
  for (const InputColumn& column : input.columns) {
    if (FindColumn(table, column.name) != nullptr) continue;
    throw Error(
        sqlstate::kUndefinedColumn,
        R"({}: the table {} has no column "{}"; its columns are {}. Add the column, or leave it out with --select)",
        input.name, context.options.table, column.name, NamesOf(table));
  }
  for (const TargetColumn& column : table) {
    if (!column.not_null || column.default_sql != "NULL" || FindColumn(input.columns, column.name) != nullptr) continue;
    throw Error(sqlstate::kNotNullViolation, R"({}: it has no column "{}", which is NOT NULL and has no default)",
                input.name, column.name);
  }
}

}  // namespace

std::vector<TargetColumn> ParseChosenTypes(const LoadContext& context) {
  std::vector<TargetColumn> chosen;
  for (const std::string& list : context.options.types) {
    for (const std::string_view item : SplitList(list)) {
      const size_t equals = item.rfind('=');
      if (equals == std::string_view::npos) {
        throw Error(sqlstate::kBadParameter, R"(--types: "{}" is not of the form NAME=TYPE)", item);
      }
      try {
        chosen.push_back({.name = Unquoted(sql::Trimmed(item.substr(0, equals))),
                          .type = CommonType(context.session, {std::string(item.substr(equals + 1))}),
                          .is_chosen = true});
      } catch (const Error& error) {
        throw InFile(fmt::format("--types {}", item), error);
      }
    }
  }
  return chosen;
}

std::vector<TargetColumn> InferColumns(const LoadContext& context, const Inputs& inputs,
                                       const std::vector<TargetColumn>& chosen) {
  std::vector<TargetColumn> targets;
  for (const auto& input : inputs) {
    for (const InputColumn& column : input->columns) {
      if (FindColumn(targets, column.name) != nullptr) continue;
      const TargetColumn* choice = FindColumn(chosen, column.name);
      targets.push_back({.name = column.name,
                         .type = choice != nullptr ? choice->type : InferType(context, inputs, column.name),
                         .is_chosen = choice != nullptr});
    }
  }
  RequireColumnsOfChosenTypes(chosen, targets);
  NoteMissingColumns(context, inputs, targets);
  return targets;
}

std::vector<TargetColumn> MatchColumns(const LoadContext& context, const Inputs& inputs, const TargetTable& table,
                                       const std::vector<TargetColumn>& chosen) {
  for (const auto& input : inputs) {
    if (!input->columns.empty()) RequireFit(context, *input, table.Columns());
  }
  RequireColumnsOfChosenTypes(chosen, table.Columns());
  NoteMissingColumns(context, inputs, table.Columns());
  std::vector<TargetColumn> targets;
  for (TargetColumn column : table.Columns()) {
    const TargetColumn* choice = FindColumn(chosen, column.name);
    if (choice != nullptr && choice->type != column.type) {
      throw Error(sqlstate::kBadDefinition, "--types {}={} contradicts the table {}, where it is {}", choice->name,
                  choice->type, context.options.table, column.type);
    }
    column.is_chosen = choice != nullptr;
    const auto has_it = [&](const auto& input) { return FindColumn(input->columns, column.name) != nullptr; };
    if (std::ranges::any_of(inputs, has_it)) targets.push_back(std::move(column));
  }
  return targets;
}

}  // namespace fulmar::ingest
