// The part of table_steps.h that scans.

#include "engine/top_n.h"
#include "format/decode_rows.h"
#include "sql/served/table_steps.h"

namespace fulmar::sql::served {
namespace {

using engine::RowAddress;
using engine::ScanCursor;
using format::kBlockRows;

// DuckDB refuses larger ones.
constexpr int64_t kMaxCount = int64_t{1} << 62;

uint64_t CountIn(const Operand& operand, const Run& run) {
  const int64_t count = operand.In(run).values[0];
  if (count < 0 || count >= kMaxCount) Decline("its LIMIT or OFFSET is out of range");
  return count;
}

// A row of such a column can hold any number of values.
bool ReadsNestedColumns(const engine::Program& program) {
  for (engine::NodeId node = 0; node < program.Size(); ++node) {
    if (program[node].type == engine::Type::kNested) return true;
  }
  return false;
}

uint64_t RowsIn(const catalog::TableSnapshot& table, std::span<const catalog::TabletPosition> tablets) {
  uint64_t rows = 0;
  for (const catalog::TabletPosition tablet : tablets) rows += table.TabletRows(tablet);
  return rows;
}

class ScanStep final : public Step {
 public:
  ScanStep(TableFilter filter, FirstRows first, TableColumns columns)
      : filter_(std::move(filter)),
        first_(std::move(first)),
        columns_(std::move(columns)),
        name_(filter_.Describe(first_.order.empty() ? "scan" : "top rows of a scan")) {}

  std::string_view Name() const override { return name_; }

  void Apply(Run& run) const override {
    FilteredScan scan(filter_, run);
    const uint64_t wanted = first_.count.Limit(run) + first_.count.Offset(run);
    const std::optional<engine::TopNPlan> top = PlanTop(scan, wanted);
    const std::vector<RowAddress> rows =
        top ? FindTop(scan, *top) : FindFirst(scan, first_.order.empty() ? wanted : kMaxCount, run);
    Read(scan.Program().Table(), rows, run);
  }

 private:
  std::optional<engine::TopNPlan> PlanTop(FilteredScan& scan, uint64_t wanted) const {
    constexpr uint64_t kMaxTopRows = 1000;
    if (first_.order.empty() || wanted == 0 || wanted > kMaxTopRows) return std::nullopt;
    engine::TopNPlan plan{.limit = wanted};
    for (const FirstRows::Key& key : first_.order) {
      const auto value = scan.Lowerer().Value(*key.value);
      if (!value) return std::nullopt;
      plan.keys.push_back({*value, key.descending, key.nulls_first});
    }
    return plan;
  }

  static std::vector<RowAddress> FindTop(FilteredScan& scan, const engine::TopNPlan& plan) {
    engine::TopN top(scan.Program(), plan);
    scan.Begin(plan.keys[0].descending);
    scan.ForEachMorsel([&](ScanCursor& cursor) {
      top.ConsumeMorsel(cursor);
      return true;
    });
    return top.Rows();
  }

  static std::vector<RowAddress> FindFirst(FilteredScan& scan, uint64_t wanted, Run& run) {
    std::vector<RowAddress> rows;
    scan.Begin(/*reverse=*/false);
    scan.ForEachMorsel([&](ScanCursor& cursor) {
      while (rows.size() < wanted && cursor.NextBlock()) {
        format::BlockArray<uint16_t> storage;
        const format::Selection selection = format::Select(cursor.Rows(), storage);
        const size_t count = std::min<uint64_t>(selection.count, wanted - rows.size());
        run.Charge(count * work::kValue);
        const size_t first = cursor.Values().Block() * kBlockRows;
        for (size_t i = 0; i < count; ++i) {
          rows.push_back({cursor.CurrentMorsel().tablet, static_cast<uint32_t>(first + selection[i])});
        }
      }
      return rows.size() < wanted;
    });
    return rows;
  }

  void Read(const catalog::TableSnapshot& table, std::span<const RowAddress> rows, Run& run) const {
    run.StartRows(rows.size());
    for (const TableColumn& column : *columns_) {
      ChargeForValues(run, table, column, rows.size());
      run.AddColumn(column.target, column.kind);
    }
    std::vector<uint32_t> in_tablet;
    for (; !rows.empty() && !columns_->empty(); rows = rows.subspan(in_tablet.size())) {
      in_tablet.clear();
      for (size_t i = 0; i < rows.size() && rows[i].tablet == rows[0].tablet; ++i) in_tablet.push_back(rows[i].row);
      const auto tablet = table.Open(rows[0].tablet);
      for (const TableColumn& column : *columns_) {
        const catalog::ColumnDefinition& definition = table.Definition().columns[column.position];
        format::DecodeRows(tablet->Column(definition.id, definition.backfill).Descendant(column.path), in_tablet,
                           run[column.target]);
      }
    }
  }

  TableFilter filter_;
  FirstRows first_;
  TableColumns columns_;
  std::string name_;
};

}  // namespace

void ChargeForValues(Run& run, const catalog::TableSnapshot& table, const TableColumn& column, size_t rows) {
  // One value is worth reading whatever its length, and costs less than the statistics.
  const bool may_be_long = column.kind == format::Kind::kBytes && rows > 1;
  const uint64_t longest =
      may_be_long ? table.Statistics(table.Definition().columns[column.position].id, column.path).longest_value_bytes
                  : 0;
  run.Charge(rows * (work::kValue + longest / work::kTextBytes));
}

catalog::Snapshot::Table TableFilter::Rows(Run& run) const {
  return rollup ? run.PartsOf(*rollup).Select(portion, run.Table(table)) : run.Table(table);
}

bool TableFilter::PassesNothing(Run& run) const {
  if (portion == table::Portion::kUncovered) return run.PartsOf(*rollup).CoversAll(*run.Table(table));
  const auto bound = std::ranges::find_if(conditions, &Condition::IsBound);
  if (portion != table::Portion::kCovered || bound == conditions.end()) return false;
  format::Interval values{std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()};
  for (const Condition& condition : conditions) values = condition.Leaves(run, *bound->expression, values);
  return values.Empty();
}

std::string TableFilter::Describe(std::string_view step) const {
  return rollup ? fmt::format("{} of {}", step, label) : std::string(step);
}

FilteredScan::FilteredScan(const TableFilter& filter, Run& run) : run_(run), program_(filter.Rows(run)) {
  std::vector<engine::NodeId> lowered;
  lowered.reserve(filter.conditions.size());
  for (const Condition& condition : filter.conditions) {
    lowered.push_back(condition.Lower(run, program_, lowerer_));
    if (!condition.partition_level) continue;
    partitions_.push_back({catalog::Condition::Subject::kPartitionLevel, *condition.partition_level,
                           condition.Accepted(run, /*is_integer=*/false)});
  }
  filter_ = lowered.size() == 1 ? lowered[0] : program_.And(lowered);
}

bool FilteredScan::Begin(bool reverse) { return !scan_.emplace(program_, filter_, Options(reverse)).Tablets().empty(); }

void FilteredScan::ForEachMorsel(const std::function<bool(ScanCursor&)>& consume) {
  engine::Scan& scan = scan_.value();
  run_.Charge(scan.Tablets().size() * work::kTablet);
  const catalog::TableSnapshot& table = program_.Table();
  if (run_.IsInline()) {
    // Opening a segment of the buffer may have to encode it, however few of its rows are then read.
    for (const catalog::TabletPosition tablet : scan.Tablets()) {
      if (table.Segment(tablet) != nullptr) run_.Require(table.TabletRows(tablet));
    }
  } else if (RowsIn(table, scan.Tablets()) > ServedBudget::kSmallQuery || ReadsNestedColumns(program_)) {
    // With a large budget, much would be lost by starting on what turns out to be too much.
    engine::Scan trial(program_, filter_, Options(/*reverse=*/false));
    uint64_t total = 0;
    for (ScanCursor cursor(trial); cursor.NextMorsel();) run_.Require(total += MorselWork(cursor));
  }
  ScanCursor cursor(scan);
  while (cursor.NextMorsel()) {
    run_.Charge(MorselWork(cursor));
    if (!consume(cursor)) return;
  }
}

engine::ScanOptions FilteredScan::Options(bool reverse) const {
  return {.conditions = partitions_, .reverse = reverse, .check_cancelled = [this] { run_.CheckCancelled(); }};
}

uint64_t FilteredScan::MorselWork(ScanCursor& cursor) const {
  constexpr size_t kFewRows = 4 * kBlockRows;
  const format::RowRange rows = cursor.CurrentMorsel().rows;
  if (rows.Size() <= kFewRows && !ReadsNestedColumns(program_)) return rows.Size();
  uint64_t total = 0;
  for (size_t block = rows.begin / kBlockRows; block < format::BlockCount(rows.end); ++block) {
    cursor.Values().SetBlock(block);
    total += std::max<uint64_t>(cursor.Values().Work(filter_), work::kRow);
  }
  return total;
}

uint64_t RowLimit::Limit(const Run& run) const { return limit ? CountIn(*limit, run) : kMaxCount; }
uint64_t RowLimit::Offset(const Run& run) const { return offset ? CountIn(*offset, run) : 0; }

std::unique_ptr<Step> MakeScanStep(TableFilter filter, FirstRows first, TableColumns columns) {
  return std::make_unique<ScanStep>(std::move(filter), std::move(first), std::move(columns));
}

}  // namespace fulmar::sql::served
