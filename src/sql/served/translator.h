#pragma once

#include <duckdb/planner/column_binding_map.hpp>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sql/served/arguments.h"
#include "sql/served/formula.h"

namespace fulmar::sql::served {

// Hands out a plan's registers, and rewrites the binder's expressions to read them: in what it returns, a
// BoundReferenceExpression stands for the register at its index. Its arguments must outlive it. Not thread-safe.
class Translator {
 public:
  // The arguments take the first registers.
  Translator(duckdb::ClientContext& context, std::span<const Argument> arguments);

  duckdb::ClientContext& Context() const { return context_; }

  size_t RegisterCount() const { return roles_.size(); }
  Register AddRegister() { return AddRegister(Role::kColumn); }
  void Define(duckdb::ColumnBinding binding, Register source) { registers_[binding] = source; }
  // The expression must outlive the translator.
  void Define(duckdb::ColumnBinding binding, const duckdb::Expression& expression) {
    definitions_[binding] = &expression;
  }
  // Makes `field` stand for the field at that index of the struct in `parent`.
  void DefineField(Register parent, size_t index, Register field) { fields_[{parent, index}] = field; }
  // Of a binding that was defined as a register.
  Register RegisterOf(duckdb::ColumnBinding binding) const { return registers_.at(binding); }

  // Also folds constants, and gives a scalar register to each part that depends on arguments but on no row.
  ExpressionPointer Translate(const duckdb::Expression& expression);
  ExpressionPointer Translate(duckdb::ColumnBinding binding, const duckdb::LogicalType& type);
  // Casts a constant or a scalar register. Null if the constant does not fit.
  ExpressionPointer CastScalar(const duckdb::Expression& scalar, const duckdb::LogicalType& type);
  // The steps that fill those registers.
  std::vector<std::unique_ptr<Step>> TakeScalarSteps() { return std::move(scalar_steps_); }

  // Whether it is a constant other than NULL, or a scalar register.
  bool IsScalar(const duckdb::Expression& expression) const;
  // The registers that it reads, other than scalar ones.
  std::vector<Register> ColumnsOf(const duckdb::Expression& expression) const;

  // Both note that the plan needs the columns that they read.
  Formula MakeFormula(const duckdb::Expression& expression) { return MakeFormula(expression, /*takes_list=*/false); }
  void Use(Register source) { is_used_[source] = true; }
  bool IsUsed(Register source) const { return is_used_[source]; }

 private:
  enum class Role : uint8_t { kColumn, kScalar, kList };

  Register AddRegister(Role role);
  void Substitute(ExpressionPointer& expression, duckdb::ExpressionType parent, size_t& size);
  void SubstituteField(ExpressionPointer& expression) const;
  ExpressionPointer ReadArgument(const duckdb::Expression& parameter, duckdb::ExpressionType parent) const;
  void Simplify(ExpressionPointer& expression);
  Formula MakeFormula(const duckdb::Expression& expression, bool takes_list);

  duckdb::ClientContext& context_;
  std::span<const Argument> arguments_;
  std::vector<Role> roles_;
  std::vector<bool> is_used_;
  duckdb::column_binding_map_t<Register> registers_;
  std::map<std::pair<Register, size_t>, Register> fields_;
  duckdb::column_binding_map_t<const duckdb::Expression*> definitions_;
  std::vector<std::unique_ptr<Step>> scalar_steps_;
};

// Whether a TIMESTAMP and a TIMESTAMPTZ are the same number in this session.
bool IsUtc(duckdb::ClientContext& context);

ExpressionPointer Reference(Register source, const duckdb::LogicalType& type);
// Nothing unless the expression is just a reference.
std::optional<Register> AsRegister(const duckdb::Expression& expression);

// A copy with something else in place of each reference for which `replacement` gives other than null.
ExpressionPointer Replaced(const duckdb::Expression& expression,
                           const std::function<ExpressionPointer(Register, const duckdb::LogicalType&)>& replacement);

// What the expression casts, if it is a cast between integers or decimals that can neither fail nor change the scale.
const duckdb::Expression* WidenedBy(const duckdb::Expression& expression);
// Passes over the casts that leave a value's stored form as it is.
const duckdb::Expression& WithoutIdleCasts(const duckdb::Expression& expression);

}  // namespace fulmar::sql::served
