#include "sql/native/join/build_rows.h"

#include "engine/join/join_index.h"

namespace fulmar::sql {
namespace {

// The most that a KeyFilter takes for each key.
constexpr size_t kFilterBytesPerRow = 32;

void Include(const VectorWords& values, BuildRows::KeyFacts& facts) {
  const std::span<const int64_t> integers = values.Integers();
  const uint8_t* nulls = values.Nulls();
  format::Interval range = facts.range;
  for (size_t i = 0; i < integers.size(); ++i) {
    if (nulls == nullptr || nulls[i] == 0) range.Include({integers[i], integers[i]});
  }
  facts.range = range;
}

}  // namespace

size_t BuildRows::BytesPerRow(const JoinPlan& plan) {
  size_t bytes = engine::JoinIndex::kBytesPerRow;
  for (const JoinPlan::Key& key : plan.keys) {
    bytes += key.is_text ? engine::TextIndex::kBytesPerRow : key.filter != nullptr ? kFilterBytesPerRow : 0;
  }
  // Each value is in its chunk, and then in the table.
  for (const duckdb::LogicalType& type : plan.build_types) bytes += 2 * duckdb::GetTypeIdSize(type.InternalType());
  return bytes;
}

BuildRows::BuildRows(const JoinPlan& plan, engine::MemoryBudget& budget)
    : plan_(plan),
      holding_(budget),
      texts_{std::make_shared<engine::Arena>()},
      copiers_(plan.build_types.size()),
      keys_(plan.keys.size()) {}

void BuildRows::Append(const duckdb::DataChunk& source, format::RowRange rows) {
  duckdb::DataChunk& chunk = *chunks_.back();
  const size_t size = chunk.size() + rows.Size();
  const auto selection = rows.begin == 0 ? duckdb::SelectionVector() : duckdb::SelectionVector(rows.begin, rows.Size());
  for (size_t column = 0; column < source.ColumnCount(); ++column) {
    if (plan_.build_types[column].InternalType() != duckdb::PhysicalType::VARCHAR) {
      chunk.data[column].Append(source.data[column], selection, rows.Size());
      continue;
    }
    if (copiers_[column] == nullptr) copiers_[column] = std::make_unique_for_overwrite<TextCopier>();
    copiers_[column]->Append(source.data[column], rows, *texts_[0], chunk.data[column]);
  }
  chunk.SetChildCardinality(size);
}

bool BuildRows::Add(duckdb::ClientContext& context, duckdb::DataChunk& rows, KeyValues& keys) {
  bool fits = true;
  for (size_t first = 0; first < rows.size();) {
    if (!std::exchange(is_open_, true)) {
      chunks_.emplace_back(std::make_unique<duckdb::DataChunk>())->Initialize(context, plan_.build_types);
    }
    duckdb::DataChunk& chunk = *chunks_.back();
    const size_t count = std::min<size_t>(rows.size() - first, STANDARD_VECTOR_SIZE - chunk.size());
    Append(rows, {first, first + count});
    first += count;
    if (chunk.size() == STANDARD_VECTOR_SIZE) fits &= Finish(keys);
  }
  return fits;
}

void BuildRows::KeepTexts(size_t key, KeyValues& keys) {
  const duckdb::Expression& value = *plan_.keys[key].build;
  const bool is_kept = value.GetExpressionClass() == duckdb::ExpressionClass::BOUND_REF &&
                       value.GetReturnType().InternalType() == duckdb::PhysicalType::VARCHAR;
  for (const engine::Text text : keys.ReadTexts(key)) {
    keys_[key].texts.push_back(is_kept || text.IsInline() ? text : text.CopiedTo(texts_[0]->Take(text.Size())));
  }
}

bool BuildRows::Finish(KeyValues& keys) {
  if (!std::exchange(is_open_, false)) return true;
  duckdb::DataChunk& chunk = *chunks_.back();
  count_ += chunk.size();
  keys.Evaluate(chunk);
  for (size_t key = 0; key < keys_.size(); ++key) {
    plan_.keys[key].is_text ? KeepTexts(key, keys) : Include(keys.Read(key), keys_[key]);
    keys_[key].has_null |= keys.Nulls() != nullptr;
  }
  return holding_.TryResize(count_ * BytesPerRow(plan_) + texts_[0]->Bytes());
}

void BuildRows::Absorb(BuildRows&& other) {
  absorbed_.push_back(std::move(other.holding_));
  std::ranges::move(other.chunks_, std::back_inserter(chunks_));
  other.chunks_.clear();
  texts_.push_back(other.texts_[0]);
  count_ += other.count_;
  for (size_t key = 0; key < keys_.size(); ++key) {
    keys_[key].range.Include(other.keys_[key].range);
    keys_[key].has_null |= other.keys_[key].has_null;
    const std::vector<engine::Text> texts = other.TakeTexts(key);
    keys_[key].texts.insert(keys_[key].texts.end(), texts.begin(), texts.end());
  }
}

std::optional<engine::KeyPacker> BuildRows::Packer() const {
  if (count_ > engine::JoinIndex::kMaxRows) return std::nullopt;
  std::vector<engine::KeyPacker::Part> parts;
  parts.reserve(keys_.size());
  for (size_t key = 0; key < keys_.size(); ++key) {
    const format::Interval rows{0, static_cast<int64_t>(count_) - 1};
    parts.push_back(
        {plan_.keys[key].is_text ? rows : keys_[key].range, keys_[key].has_null && plan_.keys[key].matches_null});
  }
  return engine::KeyPacker::For(parts);
}

}  // namespace fulmar::sql
