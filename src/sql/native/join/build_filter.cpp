#include "sql/native/join/build_filter.h"

#include <duckdb/storage/buffer_manager.hpp>

#include "engine/join/key_filter.h"

namespace fulmar::sql {
namespace {

constexpr uint64_t kAlwaysFilteredRows = 1 << 15;
constexpr size_t kMostListedTexts = 256;

// A filter may take what is little beside the scans that it serves, and beside the memory limit.
uint64_t SpareBits(duckdb::ClientContext& context, const JoinPlan::Key& key) {
  constexpr uint64_t kMostBits = uint64_t{1} << 27;
  const uint64_t memory_bytes = duckdb::BufferManager::GetBufferManager(context).GetMaxMemory();
  return std::min({4 * key.filtered_rows, memory_bytes / 16, kMostBits});
}

void AddIntegers(const BuildRows& rows, size_t key, KeyValues& keys, engine::KeyFilter& filter) {
  for (const auto& chunk : rows.Chunks()) {
    keys.Evaluate(*chunk);
    const VectorWords& values = keys.Read(key);
    if (values.Nulls() == nullptr) filter.Add(values.Integers());
    for (size_t row = 0; values.Nulls() != nullptr && row < values.Integers().size(); ++row) {
      if (values.Nulls()[row] == 0) filter.Add(values.Integers().subspan(row, 1));
    }
  }
}

// One row for each text but NULL, ascending.
std::vector<size_t> DistinctRows(const engine::TextIndex& index) {
  std::vector<size_t> rows;
  for (size_t row = 0; row < index.Texts().size(); ++row) {
    if (index.Numbers()[row] == row && !index.Texts()[row].IsNull()) rows.push_back(row);
  }
  return rows;
}

// The rows ascend.
std::vector<duckdb::Value> ValuesIn(std::span<const size_t> wanted, const BuildRows& rows, size_t key,
                                    KeyValues& keys) {
  std::vector<duckdb::Value> values;
  size_t first = 0;
  for (const auto& chunk : rows.Chunks()) {
    const auto is_next_here = [&] {
      return values.size() < wanted.size() && wanted[values.size()] < first + chunk->size();
    };
    if (is_next_here()) keys.Evaluate(*chunk);
    while (is_next_here()) values.push_back(keys.ValueAt(key, wanted[values.size()] - first));
    first += chunk->size();
  }
  return values;
}

}  // namespace

bool IsWorthFiltering(const JoinPlan& plan, const BuildRows& rows, size_t key) {
  const JoinPlan::Key& planned = plan.keys[key];
  return planned.filter != nullptr && !(planned.matches_null && rows.Keys()[key].has_null) &&
         rows.Count() <= std::max(planned.filtered_rows, kAlwaysFilteredRows);
}

std::shared_ptr<const WantedKeys> FilterOf(duckdb::ClientContext& context, const JoinPlan& plan, const BuildRows& rows,
                                           const KeyCoding& coding, size_t key) {
  const auto keys = std::make_unique<KeyValues>(context, plan, &JoinPlan::Key::build);
  const std::optional<engine::TextIndex>& index = coding.texts[key];
  if (!index) {
    auto filter =
        std::make_shared<engine::KeyFilter>(rows.Keys()[key].range, rows.Count(), SpareBits(context, plan.keys[key]));
    AddIntegers(rows, key, *keys, *filter);
    filter->Finish(!plan.keys[key].must_drop_alike);
    return std::make_shared<WantedKeys>(WantedKeys{.integers = std::move(filter)});
  }
  std::vector<size_t> listed = DistinctRows(*index);
  const bool is_range = listed.size() > kMostListedTexts;
  // The bytes of a wide integer are not in its order.
  if (listed.empty() ||
      (is_range && plan.keys[key].build->GetReturnType().InternalType() != duckdb::PhysicalType::VARCHAR)) {
    return nullptr;
  }
  if (is_range) {
    const auto [least, greatest] =
        std::ranges::minmax(listed, {}, [&](size_t row) { return index->Texts()[row].View(); });
    listed = {std::min(least, greatest), std::max(least, greatest)};
  }
  return std::make_shared<WantedKeys>(WantedKeys{.values = ValuesIn(listed, rows, key, *keys), .is_range = is_range});
}

}  // namespace fulmar::sql
