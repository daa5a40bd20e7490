#include "engine/top_n.h"

#include <algorithm>

#include "format/kernels.h"

namespace fulmar::engine {
namespace {

using format::ValueSet;

// Where one value stands against another in the order of a sort key. `compare` is called only if neither is NULL.
template <typename Compare>
std::strong_ordering Order(const SortKey& key, bool one_is_null, bool other_is_null, Compare compare) {
  if (one_is_null || other_is_null)
    return key.nulls_first ? other_is_null <=> one_is_null : one_is_null <=> other_is_null;
  return key.descending ? 0 <=> compare() : compare();
}

}  // namespace

double TopNPlan::MemoryEstimate(const Program& program) const {
  double candidate_bytes = 64;
  for (const SortKey& key : keys)
    candidate_bytes += sizeof(std::optional<format::Key>) + program.LongestText(key.value);
  return 2 * static_cast<double>(limit) * candidate_bytes;
}

TopN::TopN(const Program& program, const TopNPlan& plan) : program_(program), plan_(plan), columns_(plan.keys.size()) {}

void TopN::Consume(ScanCursor& cursor) {
  while (cursor.NextMorsel()) ConsumeMorsel(cursor);
  Trim();
}

void TopN::ConsumeMorsel(ScanCursor& cursor) {
  while (cursor.NextBlock()) ConsumeBlock(cursor);
}

void TopN::ReadKey(Evaluator& block, const format::RowMask& rows, format::Selection selection, size_t position) {
  const NodeId value = plan_.keys[position].value;
  KeyColumn& column = columns_[position];
  column.valid = rows;
  block.KeepValid(value, column.valid);
  column.is_text = program_[value].type == Type::kText;
  if (column.is_text) return block.Column(value).GatherText(block.Block(), selection, arena_, column.texts.data());
  const int64_t* values = block.Values(value, rows);
  for (size_t i = 0; i < selection.count; ++i) column.numbers[i] = values[selection[i]];
  if (program_[value].type == Type::kReal) format::RealsToKeys(column.numbers.data(), selection.count);
}

void TopN::ConsumeBlock(ScanCursor& cursor) {
  format::BlockArray<uint16_t> storage;
  const format::Selection selection = format::Select(cursor.Rows(), storage);
  arena_.Clear();
  for (size_t key = 0; key < columns_.size(); ++key) ReadKey(cursor.Values(), cursor.Rows(), selection, key);

  bool trimmed = false;
  for (size_t step = 0; step < selection.count; ++step) {
    // Data tends to ascend, so the best rows of a descending sort are met first by going backwards.
    const size_t index = plan_.keys[0].descending ? selection.count - 1 - step : step;
    const size_t row = selection[index];
    if (is_full_ && !Precedes(index, row, candidates_[plan_.limit - 1])) continue;
    Candidate& candidate = candidates_.emplace_back();
    candidate.address = {cursor.CurrentMorsel().tablet,
                         static_cast<uint32_t>(cursor.Values().Block() * format::kBlockRows + row)};
    for (const KeyColumn& column : columns_) {
      auto& key = candidate.keys.emplace_back();
      if (column.valid.Test(row))
        key = column.is_text ? format::Key(std::string(column.texts[index])) : column.numbers[index];
    }
    if (candidates_.size() >= (is_full_ ? 2 : 1) * plan_.limit) {
      Trim();
      trimmed = true;
    }
  }
  if (trimmed) RestrictScan(cursor);
}

bool TopN::Precedes(size_t index, size_t row, const Candidate& other) const {
  for (size_t position = 0; position < columns_.size(); ++position) {
    const KeyColumn& column = columns_[position];
    const auto& key = other.keys[position];
    const auto order = Order(plan_.keys[position], !column.valid.Test(row), !key, [&] {
      return column.is_text ? column.texts[index] <=> std::string_view(std::get<std::string>(*key))
                            : column.numbers[index] <=> std::get<int64_t>(*key);
    });
    if (std::is_neq(order)) return std::is_lt(order);
  }
  return false;
}

bool TopN::Precedes(const Candidate& one, const Candidate& other) const {
  for (size_t position = 0; position < plan_.keys.size(); ++position) {
    const auto& left = one.keys[position];
    const auto& right = other.keys[position];
    const auto order = Order(plan_.keys[position], !left, !right, [&] { return left <=> right; });
    if (std::is_neq(order)) return std::is_lt(order);
  }
  return false;
}

void TopN::Trim() {
  if (candidates_.size() < plan_.limit) return;
  std::ranges::nth_element(candidates_, candidates_.begin() + static_cast<std::ptrdiff_t>(plan_.limit - 1),
                           [this](const Candidate& one, const Candidate& other) { return Precedes(one, other); });
  candidates_.resize(plan_.limit);
  is_full_ = true;
}

void TopN::RestrictScan(ScanCursor& cursor) const {
  const SortKey& first = plan_.keys[0];
  if (program_[first.value].operation != Operation::kColumn) return;
  // A tie on the first key can still be won on a later one.
  const bool ties_count = plan_.keys.size() > 1;
  ValueSet values;
  if (const auto& bound = candidates_[plan_.limit - 1].keys[0]) {
    values = first.descending ? ValueSet::Above(*bound, ties_count) : ValueSet::Below(*bound, ties_count);
    values.accepts_null = first.nulls_first;
  } else if (first.nulls_first) {
    values.accepts_null = ties_count;
  } else {
    return;
  }
  cursor.Restrict(first.value, std::move(values));
}

void TopN::Merge(const TopN& other) {
  candidates_.insert(candidates_.end(), other.candidates_.begin(), other.candidates_.end());
  Trim();
}

std::vector<RowAddress> TopN::Rows() const {
  std::vector<RowAddress> rows;
  rows.reserve(candidates_.size());
  for (const Candidate& candidate : candidates_) rows.push_back(candidate.address);
  std::ranges::sort(rows);
  return rows;
}

}  // namespace fulmar::engine
