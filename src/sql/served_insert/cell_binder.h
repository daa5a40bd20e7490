#pragma once

#include <cstddef>
#include <duckdb/parser/parsed_expression.hpp>
#include <duckdb/parser/sql_statement.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression_binder.hpp>
#include <optional>
#include <vector>

#include "sql/served_insert/cell.h"

namespace fulmar::sql {

// Throws the Error that says that a statement is left to DuckDB, unless `holds`.
void RequireForServing(bool holds);

// The statement of a request. In a plain one, each literal is replaced by a mark that a CellBinder knows it by.
duckdb::unique_ptr<duckdb::SQLStatement> ParseWithMarks(const Operands& operands);

// Makes cells from the expressions of such a statement, and throws for one that is not served. It borrows its
// arguments.
class CellBinder final : private duckdb::ExpressionBinder {
 public:
  CellBinder(duckdb::Binder& statement_binder, const Operands& operands);

  Cell BindValue(const duckdb::ParsedExpression& expression, const duckdb::LogicalType& column_type);
  // Also takes unnest().
  Cell BindSelected(const duckdb::ParsedExpression& expression, const duckdb::LogicalType& column_type);
  // For an expression that is not part of the statement, and so has no marks.
  Cell BindDefault(const duckdb::ParsedExpression& expression, const duckdb::LogicalType& column_type);

  // Whether every literal became a value. One that is, say, part of a type's name can't vary.
  bool HasMetEachLiteralOnce() const;

 private:
  duckdb::BindResult BindExpression(duckdb::unique_ptr<duckdb::ParsedExpression>& expression, duckdb::idx_t depth,
                                    bool is_root) override;

  Cell BindSource(const duckdb::ParsedExpression& expression, const duckdb::LogicalType& target);
  duckdb::unique_ptr<duckdb::Expression> BindCopy(const duckdb::ParsedExpression& expression,
                                                  const duckdb::LogicalType& target);
  duckdb::LogicalType TargetOf(const duckdb::ParsedExpression& cast);
  std::optional<size_t> FindOperand(const duckdb::ParsedExpression& expression);
  size_t Meet(size_t operand);
  bool IsBuiltIn(const duckdb::ParsedExpression& call);

  const Operands& operands_;
  bool is_zone_utc_ = false;
  bool has_marks_;
  std::vector<size_t> times_met_;
};

}  // namespace fulmar::sql
