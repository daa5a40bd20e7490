#include "sql/native/join/key_values.h"

#include "sql/physical_types.h"

namespace fulmar::sql {

using engine::Text;

KeyValues::KeyValues(duckdb::ClientContext& context, const JoinPlan& plan,
                     const duckdb::Expression* JoinPlan::Key::* side)
    : executor_(context), known_(plan.keys.size()) {
  duckdb::vector<duckdb::LogicalType> types;
  for (const JoinPlan::Key& key : plan.keys) {
    executor_.AddExpression(*(key.*side));
    types.push_back((key.*side)->GetReturnType());
  }
  keys_.Initialize(context, types);
}

void KeyValues::Evaluate(duckdb::DataChunk& rows) {
  keys_.Reset();
  executor_.Execute(rows, keys_);
}

const VectorWords& KeyValues::Read(size_t key) {
  words_.Read(keys_.data[key], keys_.size());
  return words_;
}

std::span<const Text> KeyValues::TextsOf(const duckdb::Vector& vector, size_t count) {
  words_.Read(vector, count);
  texts_.resize(count);
  if (vector.GetType().InternalType() == duckdb::PhysicalType::VARCHAR) {
    for (size_t row = 0; row < count; ++row) texts_[row] = words_.TextAt(row);
    return texts_;
  }
  const auto* bytes = reinterpret_cast<const char*>(words_.Words());
  for (size_t row = 0; row < count; ++row) {
    texts_[row] = words_.Valid().Test(row) ? std::bit_cast<Text>(duckdb::string_t(bytes + row * kWideBytes, kWideBytes))
                                           : Text::Null();
  }
  return texts_;
}

void KeyValues::Number(size_t key, const engine::TextIndex& index, std::span<uint32_t> numbers) {
  const duckdb::Vector& vector = keys_.data[key];
  auto& [dictionary, of_entries] = known_[key];
  const LastingDictionary::Sighting sighting = dictionary.See(vector);
  if (sighting == LastingDictionary::Sighting::kNone) return index.Find(ReadTexts(key), numbers.data());
  if (sighting == LastingDictionary::Sighting::kNew) of_entries.Reset(dictionary.Size());
  of_entries.Look(LastingDictionary::Codes(vector), numbers, [&](const auto& rows, std::span<uint32_t> given) {
    const duckdb::Vector entries(vector, rows, given.size());
    index.Find(TextsOf(entries, given.size()), given.data());
  });
}

template <typename NumbersOf>
void KeyValues::Pack(const KeyCoding& coding, NumbersOf numbers_of, uint64_t* packed) {
  for (size_t key = 0; key < keys_.ColumnCount(); ++key) {
    const std::optional<engine::TextIndex>& index = coding.texts[key];
    if (!index) {
      const VectorWords& values = Read(key);
      coding.packer.Add(key, values.Integers(), values.Nulls(), packed);
      continue;
    }
    format::BlockArray<int64_t> numbers;
    std::copy_n(numbers_of(key, *index), keys_.size(), numbers.begin());
    words_.ReadNulls(keys_.data[key], keys_.size());
    coding.packer.Add(key, std::span(numbers).first(keys_.size()), words_.Nulls(), packed);
  }
}

void KeyValues::PackProbed(const KeyCoding& coding, uint64_t* packed) {
  format::BlockArray<uint32_t> numbers;
  const auto look_up = [&](size_t key, const engine::TextIndex& index) {
    Number(key, index, std::span(numbers).first(keys_.size()));
    return numbers.data();
  };
  Pack(coding, look_up, packed);
}

void KeyValues::PackBuilt(const KeyCoding& coding, size_t first_row, uint64_t* packed) {
  Pack(coding, [&](size_t /*key*/, const engine::TextIndex& index) { return &index.Numbers()[first_row]; }, packed);
}

}  // namespace fulmar::sql
