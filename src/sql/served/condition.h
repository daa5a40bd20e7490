#pragma once

#include <optional>
#include <vector>

#include "engine/program.h"
#include "sql/scan/expression_lowerer.h"
#include "sql/served/formula.h"

namespace fulmar::sql::served {

// A scalar register or a constant.
struct Operand {
  // For an expression of which Translator::IsScalar holds.
  static Operand Of(const duckdb::Expression& scalar);
  const format::Column& In(const Run& run) const { return source ? run[*source] : constant; }

  std::optional<Register> source;
  format::Column constant;
};

// A predicate on a table, which becomes part of a program once an execution's values are known. Thread-safe.
struct Condition {
  enum class Kind : uint8_t {
    kFixed,  // `expression` is the predicate, and needs no values
    kAll,    // of `parts`
    kAny,
    kIn,  // this and the rest test `expression` against `operands`
    kBelow,
    kAtMost,
    kLike,
    kHasText,
    kHasMember,
  };

  // Both decline what the native engine can't do exactly.
  engine::NodeId Lower(const Run& run, engine::Program& program, ExpressionLowerer& lowerer) const;
  // For kIn, kBelow and kAtMost. `is_integer` says whether what is tested is held as one, whatever its width.
  format::ValueSet Accepted(const Run& run, bool is_integer) const;
  // Those of some stored integers of `tested` that its bounds leave, or more.
  format::Interval Leaves(const Run& run, const duckdb::Expression& tested, format::Interval values) const;
  bool IsBound() const { return kind == Kind::kBelow || kind == Kind::kAtMost; }

  Kind kind = Kind::kFixed;
  // Whether it holds where the test gives FALSE. Never for kAll and kAny.
  bool is_negated = false;
  // A BoundReferenceExpression stands for the table's column at its index.
  ExpressionPointer expression;
  std::vector<Operand> operands;
  std::vector<Condition> parts;
  // Set if `expression` is that by which the table is partitioned at this level.
  std::optional<uint32_t> partition_level;
};

}  // namespace fulmar::sql::served
