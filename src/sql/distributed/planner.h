#pragma once

#include <duckdb/optimizer/column_binding_replacer.hpp>

#include "sql/distributed/stages.h"

// Cuts a plan into stages from the bottom up, and runs each as soon as it is cut, so that every choice further up is
// made from what has been counted.
namespace fulmar::sql::distributed {

// Whether RunInStages can take an operator of this type, whatever its children and expressions are.
bool CanBeStaged(duckdb::LogicalOperatorType type);

std::shared_ptr<Output> RunInStages(Stages& stages, OperatorPointer plan);

// These are its parts. Each takes an operator without its children.
Relation PlanJoin(Stages& stages, OperatorPointer join, Relation left, Relation right);
// If the result's columns have other bindings than the operator's, it adds those to `renames`.
Relation PlanAggregate(Stages& stages, OperatorPointer operation, Relation input,
                       duckdb::ColumnBindingReplacer& renames);
Relation PlanSort(Stages& stages, OperatorPointer operation, Relation input);
Relation PlanTopN(Stages& stages, OperatorPointer operation, Relation input);
Relation PlanLimit(Stages& stages, OperatorPointer operation, Relation input);

}  // namespace fulmar::sql::distributed
