#pragma once

#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/planner/operator/logical_extension_operator.hpp>

namespace fulmar::sql {

// Gives a projection's columns the bindings of the operator that it replaces, so that the rest of the plan stays as it
// is.
class Replacement final : public duckdb::LogicalExtensionOperator {
 public:
  Replacement(duckdb::vector<duckdb::ColumnBinding> bindings, duckdb::vector<duckdb::TableIndex> table_indexes,
              duckdb::idx_t rows, duckdb::unique_ptr<duckdb::LogicalOperator> child)
      : bindings_(std::move(bindings)), table_indexes_(std::move(table_indexes)) {
    for (auto* operation : {static_cast<duckdb::LogicalOperator*>(this), child.get(), child->children[0].get()}) {
      operation->SetEstimatedCardinality(rows);
    }
    children.push_back(std::move(child));
  }

  duckdb::vector<duckdb::ColumnBinding> GetColumnBindings() override { return bindings_; }
  duckdb::vector<duckdb::TableIndex> GetTableIndex() const override { return table_indexes_; }
  std::string GetName() const override { return "NATIVE"; }
  bool SupportSerialization() const override { return false; }
  duckdb::PhysicalOperator& CreatePlan(duckdb::ClientContext& /*context*/,
                                       duckdb::PhysicalPlanGenerator& planner) override {
    return planner.CreatePlan(*children[0]);
  }

 protected:
  void ResolveTypes() override { types = children[0]->types; }

 private:
  duckdb::vector<duckdb::ColumnBinding> bindings_;
  duckdb::vector<duckdb::TableIndex> table_indexes_;
};

}  // namespace fulmar::sql
