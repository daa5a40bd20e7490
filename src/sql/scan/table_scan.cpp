#include "sql/scan/table_scan.h"

#include <algorithm>
#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/common/serializer/deserializer.hpp>
#include <duckdb/common/serializer/serializer.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/execution/operator/scan/physical_table_scan.hpp>
#include <duckdb/execution/partition_info.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/storage/statistics/base_statistics.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>

#include "engine/first_rows.h"
#include "sql/errors.h"
#include "sql/rollups/rollup_scan.h"
#include "sql/scan/once_per_entry.h"
#include "sql/scan/pushed_filters.h"
#include "sql/scan/scan_plan.h"
#include "sql/scan/vector_reader.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

// Operators that keep row order buffer a morsel's output, so morsels are about the size of DuckDB's row groups.
constexpr size_t kMorselBlocks = 64;
constexpr size_t kFewRows = format::kBlockRows / 4;

struct TableScanExecution final : ScanExecution {
  TableScanExecution(duckdb::ClientContext& context, ScanPlan plan, PushedFilters pushed)
      : ScanExecution(context, std::move(plan), {.morsel_blocks = kMorselBlocks}), filters(std::move(pushed)) {}

  PushedFilters filters;
};

// One thread's part of a scan. Native filters run first, then each residual filter on the rows that are left, and only
// then are the other columns read.
class TableScanThread final : public duckdb::LocalTableFunctionState {
 public:
  TableScanThread(duckdb::ClientContext& context, const duckdb::TableFunctionInitInput& input,
                  TableScanExecution& execution)
      : filters_(execution.filters),
        cursor_(execution.Scan()),
        outputs_(OutputColumns(input)),
        held_(input.column_ids.size()) {
    const ScanPlan& plan = execution.Plan();
    for (const duckdb::ColumnIndex& column : input.column_indexes) readers_.emplace_back(plan.program.Table(), column);
    for (size_t column = 0; column < readers_.size(); ++column) {
      if (plan.keeps_large_dictionaries || std::ranges::count(outputs_, column) == 0) {
        readers_[column].KeepLargeDictionaries();
      }
    }
    for (const PushedFilters::Residual& filter : filters_.residuals) {
      auto& residual = *residuals_.emplace_back(std::make_unique<Residual>(context, filter));
      residual.chunk.Initialize(context, {filter.type});
    }
    // A filter on another column could drop the one row that stands for a value.
    const auto tests_output = [this](const PushedFilters::Residual& filter) { return filter.column == outputs_[0]; };
    if (plan.may_drop_repeats && std::ranges::all_of(filters_.residuals, tests_output)) {
      distinct_column_ = &plan.program.Table().Definition().columns[input.column_ids[outputs_[0]]];
    }
  }

  // Leaves the chunk empty only when the scan is over.
  void Read(duckdb::DataChunk& output) {
    while (NextRows()) {
      std::ranges::fill(held_, nullptr);
      for (size_t i = 0; i < residuals_.size() && rows_.count > 0; ++i) Filter(*residuals_[i]);
      if (rows_.count == 0) continue;
      for (size_t i = 0; i < outputs_.size(); ++i) Fill(outputs_[i], output.data[i]);
      output.CheckCardinality(rows_.count);
      return;
    }
  }

  uint64_t MorselNumber() const { return cursor_.CurrentMorsel().number; }

 private:
  struct Residual {
    Residual(duckdb::ClientContext& context, const PushedFilters::Residual& filter)
        : column(filter.column), executor(context, *filter.predicate) {
      if (!filter.is_optional && OncePerEntry::ColumnOf(*filter.predicate))
        by_entry.emplace(context, *filter.predicate);
    }

    // Lists the chunk's rows that pass, and returns how many.
    size_t Select() {
      if (!by_entry || chunk.data[0].GetVectorType() != duckdb::VectorType::DICTIONARY_VECTOR) {
        return executor.SelectExpression(chunk, passed);
      }
      duckdb::Vector outcomes(duckdb::LogicalType::BOOLEAN);
      by_entry->Execute(chunk, outcomes);
      size_t count = 0;
      for (const auto outcome : outcomes.Values<bool>()) {
        passed.set_index(count, outcome.GetIndex());
        count += outcome.IsValid() && outcome.GetValue() ? 1 : 0;
      }
      return count;
    }

    size_t column;
    duckdb::ExpressionExecutor executor;
    std::optional<OncePerEntry> by_entry;
    duckdb::DataChunk chunk;
    duckdb::SelectionVector passed{STANDARD_VECTOR_SIZE};
  };

  bool NextBlockOfMorsel() {
    while (!(first_rows_ && first_rows_->IsComplete()) && cursor_.NextBlock()) {
      mask_ = cursor_.Rows();
      if (first_rows_) first_rows_->Keep(cursor_.Values().Block(), mask_);
      if (mask_.Any()) return true;
    }
    return false;
  }

  bool NextBlock() {
    while (!NextBlockOfMorsel()) {
      if (!cursor_.NextMorsel()) return false;
      const auto& tablet = cursor_.Values().Tablet();
      if (distinct_column_ != nullptr && tablet != source_.tablet) {
        first_rows_.emplace(tablet->Column(distinct_column_->id, distinct_column_->backfill));
      }
      source_ = {cursor_.CurrentMorsel().tablet, tablet};
      if (!filters_.moving_bound) continue;
      if (auto values = filters_.moving_bound->Current())
        cursor_.Restrict(filters_.moving_bound->column, std::move(*values));
    }
    return true;
  }

  // Each chunk has a cost of its own in all operators above, so blocks in which few rows pass are put together.
  // They are never of two morsels: grouping by the sort key takes a chunk to have every passing row between its ends.
  bool NextRows() {
    if (!std::exchange(block_waits_, false) && !NextBlock()) return false;
    rows_ = format::Select(mask_, storage_);
    is_scattered_ = rows_.count < kFewRows;
    if (!is_scattered_) return true;
    size_t count = 0;
    while (true) {
      const size_t first = cursor_.Values().Block() * format::kBlockRows;
      for (size_t i = 0; i < rows_.count; ++i) scattered_[count++] = first + rows_[i];
      if (count + kFewRows > format::kBlockRows || !NextBlockOfMorsel()) break;
      rows_ = format::Select(mask_, storage_);
      block_waits_ = rows_.count >= kFewRows;
      if (block_waits_) break;
    }
    rows_.count = count;
    return true;
  }

  void Fill(size_t column, duckdb::Vector& target) {
    if (held_[column] != nullptr) return target.Reference(*held_[column]);
    if (is_scattered_) return readers_[column].ReadScattered(source_, std::span(scattered_).first(rows_.count), target);
    readers_[column].ReadBlock(source_, cursor_.Values().Block(), rows_, target);
  }

  void Filter(Residual& residual) {
    residual.chunk.Reset();
    Fill(residual.column, residual.chunk.data[0]);
    residual.chunk.CheckCardinality(rows_.count);
    held_[residual.column] = residual.chunk.data.data();
    const size_t count = residual.Select();
    if (count == rows_.count) return;

    // An OR can list the rows that pass out of order.
    duckdb::sel_t* passed = residual.passed.data();
    if (!std::is_sorted(passed, passed + count)) std::sort(passed, passed + count);
    for (size_t i = 0; is_scattered_ && i < count; ++i) scattered_[i] = scattered_[passed[i]];
    for (size_t i = 0; !is_scattered_ && i < count; ++i) storage_[i] = static_cast<uint16_t>(rows_[passed[i]]);
    for (duckdb::Vector* vector : held_) {
      if (vector != nullptr) vector->Slice(residual.passed, count);
    }
    rows_ = {storage_.data(), count};
  }

  const PushedFilters& filters_;
  engine::ScanCursor cursor_;
  std::vector<size_t> outputs_;
  std::vector<VectorReader> readers_;
  std::vector<std::unique_ptr<Residual>> residuals_;
  // For each column, the vector of the rows that are left if a filter has read it.
  std::vector<duckdb::Vector*> held_;
  VectorReader::Source source_;
  // Null unless it may drop repeats.
  const catalog::ColumnDefinition* distinct_column_ = nullptr;
  std::optional<engine::FirstRows> first_rows_;
  // Those to give of the cursor's block.
  format::RowMask mask_;
  // The rows for the next chunk: some of the cursor's block, or as many rows of the tablet in `scattered_`.
  format::Selection rows_;
  format::BlockArray<uint16_t> storage_;
  bool is_scattered_ = false;
  format::BlockArray<uint32_t> scattered_;
  // Whether the cursor is at a block that has yet to be given.
  bool block_waits_ = false;
};

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> Start(duckdb::ClientContext& context,
                                                           duckdb::TableFunctionInitInput& input) {
  return CalledByDuckDb([&] {
    ScanPlan plan = input.bind_data->Cast<ScanPlan>();
    PushedFilters pushed(context, input.column_indexes, input.filters.get(), plan);
    return duckdb::make_uniq<TableScanExecution>(context, std::move(plan), std::move(pushed));
  });
}

duckdb::unique_ptr<duckdb::LocalTableFunctionState> StartThread(duckdb::ExecutionContext& context,
                                                                duckdb::TableFunctionInitInput& input,
                                                                duckdb::GlobalTableFunctionState* execution) {
  execution->Cast<ScanExecution>().StartThread();
  return duckdb::make_uniq<TableScanThread>(context.client, input, execution->Cast<TableScanExecution>());
}

void Read(duckdb::ClientContext& /*context*/, duckdb::TableFunctionInput& input, duckdb::DataChunk& output) {
  CalledByDuckDb([&] { input.local_state->Cast<TableScanThread>().Read(output); });
}

// DuckDB copies and compares plans by serialising them. Within a transaction, a table's name gives the same snapshot.
void Serialize(duckdb::Serializer& serializer, duckdb::optional_ptr<duckdb::FunctionData> bind_data,
               const duckdb::BoundTableFunction& function) {
  const auto* plan = dynamic_cast<const ScanPlan*>(bind_data.get());
  const RollupScan* portion = plan != nullptr ? plan->rollup.get() : nullptr;
  serializer.WriteProperty<uint64_t>(100, "rollup", portion != nullptr ? portion->Address() : 0);
  if (portion != nullptr) return;
  const duckdb::TableCatalogEntry& table = *function.get_table_entry(bind_data.get());
  serializer.WriteProperty(101, "table", table.schema.GetQualifiedName(table.name));
}

duckdb::unique_ptr<duckdb::FunctionData> Deserialize(duckdb::Deserializer& deserializer,
                                                     duckdb::BoundTableFunction& function) {
  auto& context = deserializer.Get<duckdb::ClientContext&>();
  if (const auto address = deserializer.ReadProperty<uint64_t>(100, "rollup"); address != 0) {
    return PlanOf(RollupScan::At(context, address));
  }
  const auto name = deserializer.ReadProperty<duckdb::QualifiedName>(101, "table");
  duckdb::unique_ptr<duckdb::FunctionData> bind_data;
  if (duckdb::Catalog::GetEntry<duckdb::TableCatalogEntry>(context, name)
          .GetScanFunction(context, bind_data)
          .function != function.function) {
    throw duckdb::SerializationException("%s is not a Fulmar table", name.ToString());
  }
  return bind_data;
}

void AddPlanningFacts(duckdb::TableFunction& function) {
  function.cardinality = [](duckdb::ClientContext&, const duckdb::FunctionData* bind_data) {
    const auto& plan = bind_data->Cast<ScanPlan>();
    const uint64_t rows = plan.program.Table().Rows();
    return duckdb::make_uniq<duckdb::NodeStatistics>(plan.rollup ? plan.rollup->row_count : rows, rows);
  };
  function.statistics = [](duckdb::ClientContext&, const duckdb::FunctionData* bind_data, duckdb::column_t column) {
    const auto& plan = bind_data->Cast<ScanPlan>();
    return duckdb::IsVirtualColumn(column) ? nullptr : CalledByDuckDb([&] {
      return PlannerStatistics(plan.program.Table(), column, plan.table.GetColumn(duckdb::LogicalIndex(column)).Type());
    });
  };
  function.get_table_entry = [](duckdb::optional_ptr<const duckdb::FunctionData> bind_data) {
    const auto& plan = bind_data->Cast<ScanPlan>();
    return duckdb::optional_ptr<duckdb::TableCatalogEntry>(plan.rollup ? nullptr : &plan.table);
  };
  function.is_repeatable = [](duckdb::optional_ptr<const duckdb::FunctionData>) { return true; };
}

duckdb::TableFunction TableScanFunction() {
  duckdb::TableFunction function = TableReadingFunction(kTableScanName, Read, Start, StartThread);
  function.get_partition_data = [](duckdb::ClientContext&, duckdb::TableFunctionGetPartitionInput& input) {
    return duckdb::OperatorPartitionData(input.local_state->Cast<TableScanThread>().MorselNumber());
  };
  AddPlanningFacts(function);
  AddScanReporting(function);
  return function;
}

}  // namespace

duckdb::TableFunction TableReadingFunction(const char* name, duckdb::table_function_t read,
                                           duckdb::table_function_init_global_t start,
                                           duckdb::table_function_init_local_t start_thread) {
  const auto refuse_call = [](duckdb::ClientContext&, duckdb::TableFunctionBindInput& input,
                              duckdb::vector<duckdb::LogicalType>&,
                              duckdb::vector<duckdb::Identifier>&) -> duckdb::unique_ptr<duckdb::FunctionData> {
    throw duckdb::BinderException("%s can't be called; select from the table instead",
                                  input.table_function.GetName().GetIdentifierName());
  };
  duckdb::TableFunction function(name, {}, read, refuse_call, start, start_thread);
  function.projection_pushdown = true;
  function.filter_pushdown = true;
  function.filter_prune = true;
  function.pushdown_expression = [](duckdb::ClientContext&, const duckdb::LogicalGet&, duckdb::Expression&) {
    return true;
  };
  function.get_virtual_columns = [](duckdb::ClientContext&, duckdb::optional_ptr<duckdb::FunctionData>) {
    return VirtualColumns();
  };
  function.serialize = Serialize;
  function.deserialize = Deserialize;
  return function;
}

duckdb::TableFunction BindTableScan(duckdb::TableCatalogEntry& entry,
                                    std::shared_ptr<const catalog::TableSnapshot> snapshot,
                                    duckdb::unique_ptr<duckdb::FunctionData>& bind_data) {
  bind_data = duckdb::make_uniq<ScanPlan>(entry, std::move(snapshot));
  return TableScanFunction();
}

void ReadRange(duckdb::ClientContext& context, const duckdb::PhysicalTableScan& scan, size_t position,
               format::Interval range, const std::function<void(duckdb::DataChunk&)>& take) {
  ScanPlan plan = scan.bind_data->Cast<ScanPlan>();
  plan.filters.push_back(
      plan.program.In(plan.program.Column(position, engine::Type::kInteger),
                      format::ValueSet::Above(range.low, true).Intersect(format::ValueSet::Below(range.high, true))));
  PushedFilters pushed(context, scan.column_ids, scan.table_filters.get(), plan);
  TableScanExecution execution(context, std::move(plan), std::move(pushed));
  const duckdb::TableFunctionInitInput input(nullptr, scan.column_ids, scan.projection_ids, nullptr);
  const auto thread = std::make_unique<TableScanThread>(context, input, execution);
  duckdb::DataChunk chunk;
  chunk.Initialize(context, scan.types);
  for (thread->Read(chunk); chunk.size() > 0; thread->Read(chunk)) {
    take(chunk);
    chunk.Reset();
  }
}

void RegisterTableScan(duckdb::DatabaseInstance& database) {
  duckdb::ExtensionLoader(database, "fulmar").RegisterFunction(TableScanFunction());
}

duckdb::unique_ptr<duckdb::BaseStatistics> PlannerStatistics(const catalog::TableSnapshot& snapshot, size_t position,
                                                             const duckdb::LogicalType& type) {
  const catalog::ColumnStatistics column = snapshot.Statistics(snapshot.Definition().columns[position].id);
  if (type.IsNested() || snapshot.Rows() == 0) return nullptr;
  duckdb::BaseStatistics statistics = duckdb::BaseStatistics::CreateUnknown(type);
  if (!column.has_nulls) statistics.Set(duckdb::StatsInfo::CANNOT_HAVE_NULL_VALUES);
  statistics.SetDistinctCount(std::min(column.distinct_estimate, snapshot.Rows()));
  // Keys don't tell -0 from 0, and DuckDB may put a column's only value in its place.
  if (!column.has_bounds || !HasOrderedKeys(type) || type.IsFloating()) return statistics.ToUnique();

  if (statistics.GetStatsType() == duckdb::StatisticsType::NUMERIC_STATS) {
    duckdb::NumericStats::SetMin(statistics, FromKey(column.minimum, type));
    duckdb::NumericStats::SetMax(statistics, FromKey(column.maximum, type));
  } else if (statistics.GetStatsType() == duckdb::StatisticsType::STRING_STATS) {
    duckdb::StringStats::SetMaxStringLength(statistics, static_cast<uint32_t>(column.longest_value_bytes));
    if (column.longest_value_bytes <= duckdb::StringStatsData::CURRENT_MAX_STRING_MINMAX_SIZE) {
      duckdb::StringStats::SetMin(statistics, std::get<std::string>(column.minimum),
                                  duckdb::StringStatsType::EXACT_STATS);
      duckdb::StringStats::SetMax(statistics, std::get<std::string>(column.maximum),
                                  duckdb::StringStatsType::EXACT_STATS);
    }
  }
  return statistics.ToUnique();
}

}  // namespace fulmar::sql
