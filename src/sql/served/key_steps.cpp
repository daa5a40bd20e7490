// The part of table_steps.h that finds rows by primary key.

#include <numeric>

#include "catalog/row_finder.h"
#include "cluster/node.h"
#include "sql/served/columns.h"
#include "sql/served/table_steps.h"

namespace fulmar::sql::served {
namespace {

using catalog::RowPlace;
using catalog::TableSnapshot;
using format::Column;

void ReadColumns(Run& run, const TableSnapshot& table, const TableColumns& columns, std::span<const RowPlace> rows) {
  for (const TableColumn& column : *columns) {
    ChargeForValues(run, table, column, rows.size());
    catalog::ReadRows(table, column.position, rows, run.Reset(column.target, column.kind), column.path);
  }
}

void MakeLive(Run& run, const TableColumns& columns) {
  for (const TableColumn& column : *columns) run.MakeLive(column.target);
}

// The rows that have some keys, and the table that they are rows of.
class Found {
 public:
  Found(Run& run, const TableSnapshot& table, const std::vector<Column>& key) : table_(table), rows_(key[0].Rows()) {
    run.Charge(rows_.size() * work::kKey);
    if (rows_.empty()) return;
    std::vector<const Column*> parts(key.size());
    std::iota(parts.begin(), parts.end(), key.data());
    if (IsElsewhere(run, table)) {
      run.Require(ServedBudget::kInline + 1);
      fetched_ = run.Node()->FetchRows(table, parts, [&] { run.CheckCancelled(); });
    }
    catalog::FindRows(Table(), parts, rows_);
  }

  // Whether the table's tablets lie in the memory of other servers.
  static bool IsElsewhere(const Run& run, const TableSnapshot& table) {
    return run.Node() != nullptr && table.Definition().is_resident && !run.Node()->OwnsAllTablets();
  }

  const TableSnapshot& Table() const { return fetched_ ? *fetched_ : table_; }
  // One for each key.
  const std::vector<std::optional<RowPlace>>& Rows() const { return rows_; }

 private:
  const TableSnapshot& table_;
  std::optional<TableSnapshot> fetched_;
  std::vector<std::optional<RowPlace>> rows_;
};

class LookupStep final : public Step {
 public:
  LookupStep(catalog::TableId table, std::vector<std::vector<Operand>> key, TableColumns columns)
      : table_(table), key_(std::move(key)), columns_(std::move(columns)) {}

  std::string_view Name() const override { return "lookup by key"; }

  void Apply(Run& run) const override {
    const TableSnapshot& table = *run.Table(table_);
    if (!Found::IsElsewhere(run, table) && TryOneKey(run, table)) return;
    const Found found(run, table, Combinations(run));
    std::vector<RowPlace> rows;
    for (const std::optional<RowPlace>& row : found.Rows()) {
      if (row) rows.push_back(*row);
    }
    std::ranges::sort(rows, {}, [](RowPlace row) { return std::pair(row.tablet, row.row); });
    rows.erase(std::ranges::unique(rows).begin(), rows.end());
    Give(run, found.Table(), rows);
  }

 private:
  // The commonest statement of all allocates nothing.
  bool TryOneKey(Run& run, const TableSnapshot& table) const {
    constexpr size_t kMaxParts = 8;
    if (key_.size() > kMaxParts) return false;
    std::array<const Column*, kMaxParts> parts{};
    for (size_t i = 0; i < key_.size(); ++i) {
      parts[i] = &key_[i][0].In(run);
      if (key_[i].size() != 1 || parts[i]->Rows() != 1) return false;
    }
    std::optional<RowPlace> row;
    catalog::FindRows(table, std::span(parts).first(key_.size()), {&row, 1});
    Give(run, table, row ? std::span(&*row, 1) : std::span<RowPlace>());
    return true;
  }

  std::vector<Column> Combinations(Run& run) const {
    std::vector<Column> lists;
    uint64_t count = 1;
    for (const std::vector<Operand>& operands : key_) {
      Column& list = lists.emplace_back(operands[0].In(run).EmptyCopy());
      for (const Operand& operand : operands) list.Append(operand.In(run), 0, operand.In(run).Rows());
      count *= list.Rows();
      run.Require(count * work::kKey);
    }
    if (lists.size() == 1) return lists;
    std::vector<Column> key;
    std::vector<uint32_t> picks(count);
    size_t stride = 1;
    for (const Column& list : lists) {
      for (size_t row = 0; row < count; ++row) picks[row] = row / stride % list.Rows();
      key.emplace_back(list.EmptyCopy()).Append(list, picks);
      stride *= list.Rows();
    }
    return key;
  }

  void Give(Run& run, const TableSnapshot& table, std::span<const RowPlace> rows) const {
    run.StartRows(rows.size());
    ReadColumns(run, table, columns_, rows);
    MakeLive(run, columns_);
  }

  catalog::TableId table_;
  std::vector<std::vector<Operand>> key_;
  TableColumns columns_;
};

class JoinStep final : public Step {
 public:
  explicit JoinStep(KeyJoin join) : join_(std::move(join)) {}

  std::string_view Name() const override { return join_.is_left ? "left join by key" : "join by key"; }

  void Apply(Run& run) const override {
    const std::vector<uint32_t> keyed = RowsWithKey(run);
    std::vector<Column> key;
    for (const Register part : join_.key) key.emplace_back(run[part].EmptyCopy()).Append(run[part], keyed);
    const Found found(run, *run.Table(join_.table), key);

    std::vector<uint32_t> matched;
    std::vector<RowPlace> places;
    for (size_t i = 0; i < keyed.size(); ++i) {
      if (!found.Rows()[i]) continue;
      matched.push_back(keyed[i]);
      places.push_back(*found.Rows()[i]);
    }
    ReadColumns(run, found.Table(), join_.columns, places);
    if (join_.is_left) {
      SpreadOver(matched, run);
    } else if (matched.size() < run.Rows()) {
      run.KeepRows(matched);
    }
    MakeLive(run, join_.columns);
    run.CheckCancelled();
  }

 private:
  std::vector<uint32_t> RowsWithKey(const Run& run) const {
    std::vector<uint32_t> rows(run.Rows());
    std::iota(rows.begin(), rows.end(), 0);
    for (const Register part : join_.key) std::erase_if(rows, [&](uint32_t row) { return run[part].IsNull(row); });
    return rows;
  }

  // Moves the table's values to the rows that they were found for, and gives the other rows NULL.
  void SpreadOver(const std::vector<uint32_t>& matched, Run& run) const {
    Column& holds = run.Reset(join_.scratch, format::Kind::kInteger);
    if (join_.condition) join_.condition->Evaluate(run, matched.size(), holds);
    std::vector<uint32_t> sources(run.Rows(), matched.size());
    for (uint32_t i = 0; i < matched.size(); ++i) {
      if (!join_.condition || (!holds.IsNull(i) && holds.values[i] != 0)) sources[matched[i]] = i;
    }
    for (const TableColumn& column : *join_.columns) {
      Column values = std::move(run[column.target]);
      AppendNull(values);
      run.Reset(column.target, column.kind).Append(values, sources);
    }
  }

  KeyJoin join_;
};

}  // namespace

std::unique_ptr<Step> MakeLookupStep(catalog::TableId table, std::vector<std::vector<Operand>> key,
                                     TableColumns columns) {
  return std::make_unique<LookupStep>(table, std::move(key), std::move(columns));
}

std::unique_ptr<Step> MakeJoinStep(KeyJoin join) { return std::make_unique<JoinStep>(std::move(join)); }

}  // namespace fulmar::sql::served
