#include "sql/write/change_rows.h"

#include <deque>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/main/client_context.hpp>
#include <map>
#include <mutex>
#include <utility>

#include "sql/catalog/table_access.h"
#include "sql/errors.h"
#include "sql/write/fetch_rows.h"
#include "sql/write/row_appender.h"

namespace fulmar::sql {
namespace {

using duckdb::ClientContext;
using duckdb::DataChunk;
using duckdb::MergeActionType;
using duckdb::SelectionVector;
using Statement = RowChanges::Statement;

// A row id is its tablet's position, and then this many bits for the row.
constexpr int kRowBits = 31;

std::vector<catalog::RowPlace> PlacesOf(const duckdb::Vector& row_ids, size_t count) {
  duckdb::UnifiedVectorFormat unified;
  row_ids.ToUnifiedFormat(unified);
  const auto* ids = duckdb::UnifiedVectorFormat::GetData<int64_t>(unified);
  std::vector<catalog::RowPlace> places(count);
  for (size_t index = 0; index < count; ++index) {
    const int64_t id = ids[unified.sel->get_index(index)];
    places[index] = {.tablet = static_cast<catalog::TabletPosition>(id >> kRowBits),
                     .row = static_cast<uint32_t>(id & ((int64_t{1} << kRowBits) - 1))};
  }
  return places;
}

// One execution of the operator.
struct Gathered final : WriteOutcome {
  Gathered(ClientContext& context, duckdb::TableCatalogEntry& entry) : table(entry), added(context, entry.GetTypes()) {}

  // Marks rows as deleted, and returns how many were not yet. Those are listed in `fresh`.
  size_t MarkDeleted(std::span<const catalog::RowPlace> rows, SelectionVector& fresh) {
    const std::scoped_lock guard(mutex);
    size_t count = 0;
    catalog::RowSet::Builder* of_tablet = nullptr;
    for (size_t index = 0; index < rows.size(); ++index) {
      if (of_tablet == nullptr || rows[index].tablet != rows[index - 1].tablet) {
        of_tablet = &deleted.try_emplace(rows[index].tablet).first->second;
      }
      if (of_tablet->Add(rows[index].row) != 0) fresh.set_index(count++, index);
    }
    return count;
  }

  duckdb::TableCatalogEntry& table;
  std::mutex mutex;
  std::map<catalog::TabletPosition, catalog::RowSet::Builder> deleted;
  duckdb::ColumnDataCollection added;
};

// One action, as one thread carries it out.
class ActionRunner {
 public:
  ActionRunner(ClientContext& context, const RowChanges& changes, const RowChanges::Action& action, Gathered& gathered)
      : changes_(changes), action_(action), gathered_(gathered), condition_(context), values_(context, action.values) {
    if (action.condition) condition_.AddExpression(*action.condition);
    if (!action.values.empty() || gathered.returned) whole_rows_.Initialize(context, gathered.added.Types());
  }

  // Acts on the rows that meet its condition, and leaves the others in `rows`. False when none is left.
  bool TakeFrom(DataChunk& rows) {
    if (!action_.condition) {
      Apply(rows);
      return false;
    }
    const size_t total = rows.size();
    SelectionVector met(total);
    SelectionVector others(total);
    const size_t count = condition_.SelectExpression(rows, met, others, nullptr, total);
    if (count == 0) return true;
    DataChunk taken;
    taken.InitializeEmpty(rows.GetTypes());
    taken.Slice(rows, met, count);
    Apply(taken);
    if (count == total) return false;
    rows.Slice(others, total - count);
    return true;
  }

 private:
  void Apply(DataChunk& rows) {
    if (action_.type == MergeActionType::MERGE_DO_NOTHING) return;
    if (action_.type == MergeActionType::MERGE_ERROR) ThrowRequestedError(rows);
    if (action_.type != MergeActionType::MERGE_INSERT && !Delete(rows)) return;
    gathered_.row_count += rows.size();
    if (action_.type != MergeActionType::MERGE_DELETE) {
      whole_rows_.Reset();
      values_.Execute(rows, whole_rows_);
      const std::scoped_lock guard(gathered_.mutex);
      gathered_.added.Append(whole_rows_);
    } else if (gathered_.returned) {
      FetchRows(*changes_.scanned, PlacesOf(RowIds(rows), rows.size()), whole_rows_);
    }
    if (gathered_.returned) Return(rows, *gathered_.returned);
  }

  duckdb::Vector& RowIds(DataChunk& rows) const { return rows.data[changes_.row_id_position]; }

  // Drops from `rows` those that the statement has already changed. False when none is left.
  bool Delete(DataChunk& rows) {
    SelectionVector fresh(rows.size());
    const size_t count = gathered_.MarkDeleted(PlacesOf(RowIds(rows), rows.size()), fresh);
    if (count == rows.size()) return true;
    if (changes_.statement == Statement::kMerge) {
      throw Error(sqlstate::kCardinalityViolation,
                  "MERGE and ON CONFLICT can't change a row of table \"{}\" twice, and two of the new rows match it",
                  changes_.scanned->Definition().name);
    }
    if (count != 0) rows.Slice(fresh, count);
    return count != 0;
  }

  // After the table's columns, DuckDB expects the row id from a DELETE and the name of the action from a MERGE.
  void Return(DataChunk& rows, duckdb::ColumnDataCollection& returned) {
    DataChunk chunk;
    chunk.InitializeEmpty(whole_rows_.GetTypes());
    chunk.Reference(whole_rows_);
    if (changes_.statement == Statement::kDelete) {
      chunk.data.emplace_back(duckdb::LogicalType::BIGINT).Reference(RowIds(rows));
    } else if (changes_.statement == Statement::kMerge) {
      chunk.data.emplace_back(duckdb::Value(ActionName()), duckdb::count_t(rows.size()));
    }
    returned.Append(chunk);
  }

  const char* ActionName() const {
    if (action_.type == MergeActionType::MERGE_INSERT) return "INSERT";
    return action_.type == MergeActionType::MERGE_UPDATE ? "UPDATE" : "DELETE";
  }

  [[noreturn]] void ThrowRequestedError(DataChunk& rows) {
    std::string message = "a row met an ERROR action of MERGE";
    if (!action_.values.empty()) {
      duckdb::Vector text(duckdb::LogicalType::VARCHAR);
      values_.ExecuteExpression(rows, text);
      message += ": " + text.GetValue(0).ToString();
    }
    throw duckdb::ConstraintException(message);
  }

  const RowChanges& changes_;
  const RowChanges::Action& action_;
  Gathered& gathered_;
  duckdb::ExpressionExecutor condition_;
  duckdb::ExpressionExecutor values_;
  DataChunk whole_rows_;
};

struct ThreadState final : duckdb::LocalSinkState {
  std::deque<ActionRunner> actions;
};

}  // namespace

ChangeRows::ChangeRows(duckdb::PhysicalPlan& plan, std::shared_ptr<WriteTarget> target, RowChanges changes,
                       const duckdb::vector<duckdb::LogicalType>& returned_types)
    : WritingSink(plan, std::move(target), returned_types.empty() ? InputOrder::kAny : InputOrder::kOneThread,
                  returned_types),
      changes_(std::move(changes)) {}

duckdb::unique_ptr<duckdb::GlobalSinkState> ChangeRows::GetGlobalSinkState(ClientContext& context) const {
  auto gathered = duckdb::make_uniq<Gathered>(context, Target().Open(context));
  if (ReturnsRows()) gathered->returned.emplace(context, types);
  return gathered;
}

duckdb::unique_ptr<duckdb::LocalSinkState> ChangeRows::GetLocalSinkState(duckdb::ExecutionContext& context) const {
  auto state = duckdb::make_uniq<ThreadState>();
  for (const RowChanges::Action& action : changes_.actions) {
    state->actions.emplace_back(context.client, changes_, action, sink_state->Cast<Gathered>());
  }
  return state;
}

duckdb::SinkResultType ChangeRows::Sink(duckdb::ExecutionContext& /*context*/, DataChunk& chunk,
                                        duckdb::OperatorSinkInput& input) const {
  DataChunk rest;
  rest.InitializeEmpty(chunk.GetTypes());
  rest.Reference(chunk);
  CalledByDuckDb([&] {
    for (ActionRunner& action : input.local_state.Cast<ThreadState>().actions) {
      if (!action.TakeFrom(rest)) break;
    }
  });
  return duckdb::SinkResultType::NEED_MORE_INPUT;
}

duckdb::SinkFinalizeType ChangeRows::Finalize(duckdb::Pipeline& /*pipeline*/, duckdb::Event& /*event*/,
                                              ClientContext& context, duckdb::OperatorSinkFinalizeInput& input) const {
  auto& gathered = input.global_state.Cast<Gathered>();
  CalledByDuckDb([&] {
    table::Transaction& transaction = TransactionOf(context, gathered.table.ParentCatalog());
    for (auto& [tablet, rows] : std::exchange(gathered.deleted, {})) {
      transaction.Delete(*changes_.scanned, tablet, std::move(rows).Build());
    }
    RowAppender appender(context, gathered.table, table::OnKey::kRefuse);
    for (DataChunk& rows : gathered.added.Chunks()) {
      context.InterruptCheck();
      appender.Append(rows);
    }
    appender.Flush();
    gathered.added.Reset();
  });
  return duckdb::SinkFinalizeType::READY;
}

}  // namespace fulmar::sql
