// The aggregation and the top-N against row-by-row versions, on several threads and on each SIMD target.

#include <gtest/gtest.h>

#include <map>
#include <thread>

#include "catalog/catalog.h"
#include "engine/aggregation.h"
#include "engine/parallel_run.h"
#include "engine/top_n.h"
#include "random_columns.h"
#include "simd_targets.h"
#include "temporary_folder.h"

namespace fulmar::engine {
namespace {

using format::Column;
using format::Int128;
using format::Kind;
using Keys = std::vector<std::optional<format::Key>>;

constexpr std::array kKinds = {Kind::kInteger, Kind::kBytes, Kind::kInteger, Kind::kReal};
constexpr size_t kSummed = 2;
constexpr size_t kThreads = 3;

// A table of several tablets, each with distributions of its own, and a random filter on it.
class RandomTable {
 public:
  explicit RandomTable(uint64_t seed) : random_(seed), program_(Load()) {
    for (size_t position = 0; position < kKinds.size(); ++position) {
      const Kind kind = kKinds[position];
      nodes_.push_back(program_.Column(position, kind == Kind::kBytes  ? Type::kText
                                                 : kind == Kind::kReal ? Type::kReal
                                                                       : Type::kInteger));
    }
    filtered_ = random_.Below(kKinds.size());
    wanted_ = random_.ValuesOf(columns_[filtered_]).Complement(RandomColumns::KeyAt(columns_[filtered_], 0));
    filter_ = program_.In(nodes_[filtered_], wanted_);
  }

  template <typename Worker, typename Plan>
  std::unique_ptr<Worker> Run(const Plan& plan) {
    Scan scan(program_, filter_, {.threads = kThreads, .morsel_blocks = 2, .reverse = random_.Below(2) == 0});
    ParallelRun<Worker> run;
    std::array<std::unique_ptr<Worker>, kThreads> results;
    {
      std::vector<std::jthread> threads;
      threads.reserve(kThreads);
      for (auto& result : results)
        threads.emplace_back([&] { result = run.Join(scan, std::make_unique<Worker>(program_, plan)); });
    }
    EXPECT_EQ(std::ranges::count(results, nullptr, &std::unique_ptr<Worker>::get), kThreads - 1);
    EXPECT_EQ(scan.Counts().rows_read + scan.Counts().rows_pruned, columns_[0].Rows());
    return std::move(*std::ranges::max_element(results));
  }

  std::vector<size_t> PassingRows() const {
    std::vector<size_t> rows;
    for (size_t row = 0; row < columns_[0].Rows(); ++row) {
      if (RandomColumns::Accepts(wanted_, columns_[filtered_], row)) rows.push_back(row);
    }
    return rows;
  }

  Keys KeysOf(size_t row, const std::vector<size_t>& positions) const {
    Keys keys;
    for (const size_t position : positions) {
      keys.push_back(columns_[position].IsNull(row) ? std::nullopt
                                                    : std::optional(RandomColumns::KeyAt(columns_[position], row)));
    }
    return keys;
  }

  size_t RowOf(RowAddress address) const { return first_rows_[address.tablet] + address.row; }
  const Column& Values(size_t position) const { return columns_[position]; }
  NodeId NodeOf(size_t position) const { return nodes_[position]; }
  const Program& GetProgram() const { return program_; }
  RandomColumns& Random() { return random_; }

 private:
  std::shared_ptr<const catalog::TableSnapshot> Load() {
    catalog::TableDefinition definition{.schema = "public", .name = "t"};
    for (const Kind kind : kKinds) {
      const format::ColumnId id = definition.next_column_id++;
      definition.columns.push_back({.id = id, .name = std::to_string(id)});
      columns_.push_back({.kind = kind});
    }
    const auto transaction = catalog_->Begin();
    const catalog::TableId table = transaction->CreateTable(definition);
    for (int tablet = 0; tablet < 4; ++tablet) {
      first_rows_.push_back(columns_[0].Rows());
      const size_t rows = random_.RowCount();
      std::vector<Column> columns;
      for (Column& all : columns_) all.Append(columns.emplace_back(random_.Leaf(all.kind, rows)), 0, rows);
      transaction->AddTablets(table, {transaction->StoreTablet(table, EncodeTablet(definition.Layout(), columns), {})});
    }
    return transaction->Current()->FindTable(table);
  }

  RandomColumns random_;
  TemporaryFolder folder_;
  std::shared_ptr<catalog::Catalog> catalog_ = catalog::Catalog::Open(folder_.Path());
  std::vector<Column> columns_;
  std::vector<size_t> first_rows_;
  Program program_;
  std::vector<NodeId> nodes_;
  size_t filtered_ = 0;
  format::ValueSet wanted_;
  NodeId filter_ = 0;
};

struct Totals {
  bool operator==(const Totals&) const = default;

  Int128 rows = 0;
  Int128 sum = 0;
  Int128 least = Interval().low;
  Int128 greatest = Interval().high;
};

void CheckAggregation(RandomTable& table, const std::vector<size_t>& positions) {
  std::map<Keys, Totals> expected;
  if (positions.empty()) expected[{}] = {};
  for (const size_t row : table.PassingRows()) {
    Totals& totals = expected[table.KeysOf(row, positions)];
    ++totals.rows;
    if (table.Values(kSummed).IsNull(row)) continue;
    const Int128 value = table.Values(kSummed).values[row];
    totals = {totals.rows, totals.sum + value, std::min(totals.least, value), std::max(totals.greatest, value)};
  }

  AggregationPlan plan;
  for (const size_t position : positions) plan.keys.push_back(table.NodeOf(position));
  for (const auto function : {Measure::Function::kSum, Measure::Function::kMin, Measure::Function::kMax}) {
    plan.Add(table.GetProgram(), {function, table.NodeOf(kSummed)});
  }
  const auto result = table.Run<Aggregation>(plan);
  std::map<Keys, Totals> found;
  for (size_t group = 0; group < result->GroupCount(); ++group) {
    Keys keys(positions.size());
    for (size_t part = 0; part < keys.size(); ++part) {
      if (result->KeyIsNull(group, part)) continue;
      keys[part] = kKinds[positions[part]] == Kind::kBytes ? format::Key(std::string(result->TextKey(group, part)))
                                                           : result->IntegerKey(group, part);
    }
    found[keys] = {result->State(group, 0), result->State(group, 1), result->State(group, 2), result->State(group, 3)};
  }
  EXPECT_EQ(result->GroupCount(), expected.size());
  EXPECT_TRUE(found == expected);
}

void CheckTopN(RandomTable& table, const std::vector<size_t>& positions) {
  TopNPlan plan{.limit = std::array<size_t, 3>{1, 10, 3000}[table.Random().Below(3)]};
  for (const size_t position : positions) {
    plan.keys.push_back({table.NodeOf(position), table.Random().Below(2) == 0, table.Random().Below(2) == 0});
  }
  const auto precedes = [&](const Keys& one, const Keys& other) {
    for (size_t i = 0; i < one.size(); ++i) {
      if (one[i] == other[i]) continue;
      if (!one[i] || !other[i]) return !one[i] == plan.keys[i].nulls_first;
      return (one[i] < other[i]) != plan.keys[i].descending;
    }
    return false;
  };
  std::vector<Keys> expected;
  for (const size_t row : table.PassingRows()) expected.push_back(table.KeysOf(row, positions));
  std::ranges::sort(expected, precedes);
  expected.resize(std::min(expected.size(), plan.limit));

  std::vector<Keys> found;
  for (const RowAddress address : table.Run<TopN>(plan)->Rows())
    found.push_back(table.KeysOf(table.RowOf(address), positions));
  std::ranges::sort(found, precedes);
  EXPECT_TRUE(found == expected);
}

TEST(Operators, AgreeWithRowByRowEvaluation) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    RandomTable table(seed);
    ForEachSimdTarget([&] {
      for (const std::vector<size_t>& keys : {std::vector<size_t>{}, {0}, {1}, {1, 0}}) CheckAggregation(table, keys);
      for (const std::vector<size_t>& keys : {std::vector<size_t>{0}, {1, 2}, {3}}) CheckTopN(table, keys);
    });
  }
}

}  // namespace
}  // namespace fulmar::engine
