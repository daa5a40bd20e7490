#pragma once

#include <duckdb/common/enums/merge_action_type.hpp>
#include <duckdb/planner/expression.hpp>
#include <memory>
#include <string>
#include <vector>

#include "catalog/table_snapshot.h"
#include "sql/write/writing_sink.h"

namespace fulmar::sql {

// What an UPDATE, DELETE or MERGE does with its input. Expressions read the input's columns by position.
struct RowChanges {
  struct Action {
    duckdb::MergeActionType type = duckdb::MergeActionType::MERGE_DO_NOTHING;
    // Null for all rows.
    duckdb::unique_ptr<duckdb::Expression> condition;
    // For an insert or an update, the whole new row. For an error, its message if it has one.
    duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> values;
  };

  enum class Statement : uint8_t { kUpdate, kDelete, kMerge };

  // A MERGE refuses to change a row twice. The others change it once.
  Statement statement = Statement::kUpdate;
  // The snapshot that the input's row ids are of.
  std::shared_ptr<const catalog::TableSnapshot> scanned;
  size_t row_id_position = 0;
  // Each row gets the first whose condition it meets, if any.
  std::vector<Action> actions;
};

// Gathers the rows to delete, as bitmaps, and the rows to add, in memory that can spill. Once it has seen its whole
// input it deletes the former and then writes the latter, so rows may swap keys, and are set rather than merged.
class ChangeRows final : public WritingSink {
 public:
  ChangeRows(duckdb::PhysicalPlan& plan, std::shared_ptr<WriteTarget> target, RowChanges changes,
             const duckdb::vector<duckdb::LogicalType>& returned_types);

  std::string GetName() const override { return "CHANGE_ROWS"; }

  duckdb::unique_ptr<duckdb::GlobalSinkState> GetGlobalSinkState(duckdb::ClientContext& context) const override;
  duckdb::unique_ptr<duckdb::LocalSinkState> GetLocalSinkState(duckdb::ExecutionContext& context) const override;
  duckdb::SinkResultType Sink(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                              duckdb::OperatorSinkInput& input) const override;
  duckdb::SinkFinalizeType Finalize(duckdb::Pipeline& pipeline, duckdb::Event& event, duckdb::ClientContext& context,
                                    duckdb::OperatorSinkFinalizeInput& input) const override;

 private:
  RowChanges changes_;
};

}  // namespace fulmar::sql
