#pragma once

#include <cstdint>
#include <duckdb/planner/expression.hpp>
#include <duckdb/planner/logical_operator.hpp>
#include <functional>
#include <optional>
#include <string>

#include "base/error.h"
#include "sql/logical_plans.h"

// A query and a rollup are compared as bound expressions that belong to no plan, and have their constants folded.
namespace fulmar::sql::rollups {

using ExpressionPointer = duckdb::unique_ptr<duckdb::Expression>;
using Expressions = duckdb::vector<ExpressionPointer>;

// What such an expression's columns come from. No binder counts its tables this far.
enum class Source : uint64_t {
  kTable = uint64_t{1} << 40,  // by the id of the column
  kRollup,                     // by the position of the column
  kKey,                        // what the rows of both are grouped by, before they are merged
  kPartial,                    // what is computed for each such group
};

ExpressionPointer ColumnOf(Source source, size_t index, const duckdb::LogicalType& type, const std::string& name);
// Nothing unless the expression is just a column of that source.
std::optional<size_t> IndexIn(Source source, const duckdb::Expression& expression);

// In order, with repeats.
std::vector<duckdb::ColumnBinding> ColumnsOf(const duckdb::Expression& expression);
// Also true if it reads none.
bool ReadsOnly(Source source, const duckdb::Expression& expression);
// Gives each column of that source the binding that it has in a plan.
void Rebind(Source source, duckdb::Expression& expression, const std::function<duckdb::ColumnBinding(size_t)>& binding);

// Whether `test` holds of the expression or of any part of it.
bool AnyPart(const duckdb::Expression& expression, const std::function<bool(const duckdb::Expression&)>& test);
// Whether its value may follow the session's time zone or calendar.
bool DependsOnTimeZone(const duckdb::Expression& expression);

// Folds the constants that are the same for each execution.
void Fold(duckdb::ClientContext& context, ExpressionPointer& expression);
// Appends the predicates that must all hold for this one to, in their order.
void AddConjuncts(ExpressionPointer predicate, Expressions& conjuncts);
// The position of an equal expression, which is appended if there is none.
size_t FindOrAdd(ExpressionPointer expression, Expressions& expressions);
Expressions CopyAll(const Expressions& expressions);

template <typename... Pointers>
Expressions ListOf(Pointers... expressions) {
  Expressions list;
  (list.push_back(std::move(expressions)), ...);
  return list;
}

// Thrown when a query, or a definition, is not one that a rollup can stand for. Its text says why.
class Mismatch final : public Error {
 public:
  template <typename... Arguments>
  explicit Mismatch(fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : Error(sqlstate::kUnsupported, format, std::forward<Arguments>(arguments)...) {}
};

}  // namespace fulmar::sql::rollups
