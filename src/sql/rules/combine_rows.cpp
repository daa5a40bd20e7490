#include "sql/rules/combine_rows.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "sql/catalog/attach.h"
#include "sql/monitoring/series_functions.h"
#include "sql/types.h"
#include "table/transaction.h"

namespace fulmar::sql {
namespace {

using duckdb::Value;

// A range with more rows is cut at values that are taken from a sample of it.
constexpr uint64_t kRowsInPiece = uint64_t{1} << 21;
constexpr uint64_t kSamplesInPiece = 32;

// A condition on the table's rows that every group meets wholly or not at all.
struct Piece {
  std::string condition;
  std::vector<Value> values;
};

class Combiner {
 public:
  Combiner(RuleSession& session, const TableRules& rules, const DownsampleTier* tier)
      : session_(session), rules_(rules), tier_(tier) {}

  std::string Name(size_t column) const { return QuoteIdentifier(session_.Table().columns[column].name); }

  void CombineRange(size_t column, const ValueRange& range) {
    const Value high = FromKey(range.high, rules_.types[column]);
    Value low = FromKey(range.low, rules_.types[column]);
    for (Value& cut : Cuts(column, range, low, high)) {
      Combine({fmt::format("{0} >= $1 AND {0} < $2", Name(column)), {low, cut}});
      low = std::move(cut);
    }
    Combine({fmt::format("{0} >= $1 AND {0} <= $2", Name(column)), {low, high}});
  }

  void Combine(const Piece& piece) {
    // A row that keep_where is about to drop must leave no trace in another.
    std::string where = piece.condition;
    if (rules_.filter) where += fmt::format(" AND ({})", rules_.filter_sql);
    session_.Transact([&](table::Transaction& /*transaction*/, const catalog::TableSnapshot& /*table*/) {
      rules_.keeps_latest ? KeepLatest(where, piece.values) : Aggregate(where, piece.values);
    });
  }

 private:
  bool IsBucketed(size_t column) const { return tier_ != nullptr && column == rules_.time_column; }

  // What the rows of a group agree on. Casts would round some times, and be slow for others.
  std::string GroupValue(size_t column) const {
    if (!IsBucketed(column)) return Name(column);
    const bool has_nanoseconds = rules_.types[column].id() == duckdb::LogicalTypeId::TIMESTAMP_NS;
    const std::string microseconds =
        has_nanoseconds ? fmt::format("epoch_ns({}) // 1000", Name(column)) : fmt::format("epoch_us({})", Name(column));
    return fmt::format("time_bucket({}::INTERVAL, make_timestamp({}))",
                       QuoteLiteral(duckdb::Interval::ToString(tier_->width)), microseconds);
  }

  std::string AsStored(size_t column, const std::string& value) const {
    return IsBucketed(column) ? fmt::format("CAST({} AS {})", value, rules_.types[column].ToString()) : value;
  }

  std::string CombinedValue(size_t column) const {
    const RuleAggregate* aggregate = rules_.AggregateOf(column);
    if (aggregate == nullptr) return GroupValue(column);
    if (aggregate->function == kMergeDistributions && aggregate->argument.fallback) {
      return fmt::format("{}(coalesce({}, [{{value: {}::DOUBLE, n: 1}}]))", kMergeDistributions, Name(column),
                         Name(*aggregate->argument.fallback));
    }
    const std::string argument = aggregate->argument.Sql(session_.Table());
    if (!aggregate->by) return fmt::format("{}({})", aggregate->function, argument);
    // arg_min and arg_max themselves would pass over a row with a NULL.
    return fmt::format("first({} ORDER BY {} {} NULLS LAST)", argument, aggregate->by->Sql(session_.Table()),
                       aggregate->function == "arg_max" ? "DESC" : "ASC");
  }

  std::vector<Value> Cuts(size_t column, const ValueRange& range, const Value& low, const Value& high) {
    std::vector<Value> sample;
    session_.Transact([&](table::Transaction& /*transaction*/, const catalog::TableSnapshot& table) {
      const catalog::Condition within{
          .index = table.Definition().columns[column].id,
          .values = format::ValueSet::Above(range.low, true).Intersect(format::ValueSet::Below(range.high, true))};
      uint64_t rows = 0;
      for (const catalog::TabletPosition tablet : table.Prune({&within, 1})) rows += table.TabletRows(tablet);
      if (rows <= kRowsInPiece) return;
      sample = session_.Run(
          fmt::format("SELECT {0} FROM {1} WHERE {2} >= $1 AND {2} <= $2 AND hash(rowid) % {3} = 0 ORDER BY 1 ASC",
                      AsStored(column, GroupValue(column)), table_, Name(column), kRowsInPiece / kSamplesInPiece),
          {low, high});
    });
    std::vector<Value> cuts;
    for (size_t i = kSamplesInPiece; i < sample.size(); i += kSamplesInPiece) {
      if (ToKey(sample[i]) > (cuts.empty() ? range.low : ToKey(cuts.back()))) cuts.push_back(sample[i]);
    }
    return cuts;
  }

  void KeepLatest(std::string where, const std::vector<Value>& values) {
    const std::string time = Name(rules_.time_column.value());
    where += fmt::format(" AND {} IS NOT NULL", time);
    std::vector<std::string> key(rules_.group.size());
    std::ranges::transform(rules_.group, key.begin(), [&](size_t column) { return Name(column); });
    session_.Run(fmt::format("DELETE FROM {0} WHERE {1} AND rowid NOT IN "
                             "(SELECT arg_max(rowid, {2}) FROM {0} WHERE {1} GROUP BY {3})",
                             table_, where, time, fmt::join(key, ", ")),
                 values);
  }

  // A group that is one row, in its final form, is left where it is.
  void Aggregate(const std::string& where, const std::vector<Value>& values) {
    std::vector<std::string> combined;
    std::vector<std::string> stored;
    std::string is_changed = "row_count > 1";
    for (size_t column = 0; column < rules_.types.size(); ++column) {
      combined.push_back(fmt::format("{} AS c{}", CombinedValue(column), column));
      stored.push_back(AsStored(column, fmt::format("c{}", column)));
      if (!IsBucketed(column)) continue;
      combined.push_back(fmt::format("min({}) AS earliest", Name(column)));
      is_changed += " OR earliest <> " + stored.back();
    }
    session_.Run(fmt::format("CREATE TEMP TABLE combined AS SELECT {}, count(*) AS row_count, min(rowid) AS first_row "
                             "FROM {} WHERE {} GROUP BY ALL",
                             fmt::join(combined, ", "), table_, where),
                 values);
    const auto changed_rows = Count("SELECT coalesce(sum(row_count), 0) FROM temp.combined WHERE " + is_changed);
    if (changed_rows > 0) {
      const auto deleted_rows = Count(fmt::format("DELETE FROM {} WHERE {} AND rowid NOT IN (SELECT first_row FROM "
                                                  "temp.combined WHERE row_count = 1 AND NOT ({}))",
                                                  table_, where, is_changed),
                                      values);
      if (deleted_rows != changed_rows) {
        throw Error(sqlstate::kInternal, "aggregate combined {} rows but found {} to replace", changed_rows,
                    deleted_rows);
      }
      session_.Run(fmt::format("INSERT INTO {} SELECT {} FROM temp.combined WHERE {}", table_, fmt::join(stored, ", "),
                               is_changed));
    }
    session_.Run("DROP TABLE temp.combined");
  }

  int64_t Count(const std::string& sql, const std::vector<Value>& values = {}) {
    return session_.Run(sql, values).front().GetValue<int64_t>();
  }

  RuleSession& session_;
  const TableRules& rules_;
  const DownsampleTier* tier_;
  const std::string table_ = fmt::format("{}.{}.{}", kDatabaseName, QuoteIdentifier(session_.Table().schema),
                                         QuoteIdentifier(session_.Table().name));
};

}  // namespace

std::optional<size_t> RangeColumn(const catalog::TableDefinition& table, const TableRules& rules) {
  // The likeliest to prune come first.
  std::vector<size_t> columns;
  if (rules.time_column) columns.push_back(*rules.time_column);
  for (const format::ColumnId id : table.sorted_by) columns.push_back(table.PositionOf(id));
  columns.insert(columns.end(), rules.group.begin(), rules.group.end());
  const auto found = std::ranges::find_if(columns, [&](size_t column) {
    return std::ranges::count(rules.group, column) != 0 && HasOrderedKeys(rules.types[column]);
  });
  return found == columns.end() ? std::nullopt : std::optional(*found);
}

void CombineRange(RuleSession& session, const TableRules& rules, const ValueRange& range, const DownsampleTier* tier) {
  Combiner(session, rules, tier).CombineRange(RangeColumn(session.Table(), rules).value(), range);
}

void CombineRest(RuleSession& session, const TableRules& rules) {
  Combiner combiner(session, rules, nullptr);
  const std::optional<size_t> column = RangeColumn(session.Table(), rules);
  combiner.Combine({column ? combiner.Name(*column) + " IS NULL" : "true"});
}

}  // namespace fulmar::sql
