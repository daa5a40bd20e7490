#pragma once

#include <duckdb/execution/expression_executor.hpp>
#include <optional>

#include "engine/join/key_packer.h"
#include "engine/join/text_index.h"
#include "sql/native/join/join_plan.h"
#include "sql/native/vector_words.h"
#include "sql/scan/entry_numbers.h"
#include "sql/scan/lasting_dictionary.h"

namespace fulmar::sql {

// What makes one word of a join's keys, once its build side is complete.
struct KeyCoding {
  engine::KeyPacker packer;
  // For each key that is a text.
  std::vector<std::optional<engine::TextIndex>> texts;
};

// Evaluates the keys of one side of a join. Not thread-safe. The plan must outlive it.
class KeyValues {
 public:
  KeyValues(duckdb::ClientContext& context, const JoinPlan& plan, const duckdb::Expression* JoinPlan::Key::* side);

  void Evaluate(duckdb::DataChunk& rows);

  // These are about the rows that were evaluated last. Each overwrites the results of the others.
  duckdb::Value ValueAt(size_t key, size_t row) const { return keys_.GetValue(key, row); }
  const VectorWords& Read(size_t key);
  std::span<const engine::Text> ReadTexts(size_t key) { return TextsOf(keys_.data[key], keys_.size()); }
  // Always with the same coding.
  void PackProbed(const KeyCoding& coding, uint64_t* packed);
  // For the rows of the build side from `first_row` on.
  void PackBuilt(const KeyCoding& coding, size_t first_row, uint64_t* packed);

  // Of the key that was read or packed last.
  const uint8_t* Nulls() const { return words_.Nulls(); }

 private:
  struct KnownEntries {
    LastingDictionary dictionary;
    EntryNumbers numbers;
  };

  std::span<const engine::Text> TextsOf(const duckdb::Vector& vector, size_t count);
  void Number(size_t key, const engine::TextIndex& index, std::span<uint32_t> numbers);
  // numbers_of(key, index) gives those of a key that is a text.
  template <typename NumbersOf>
  void Pack(const KeyCoding& coding, NumbersOf numbers_of, uint64_t* packed);

  duckdb::ExpressionExecutor executor_;
  duckdb::DataChunk keys_;
  VectorWords words_;
  std::vector<engine::Text> texts_;
  std::vector<KnownEntries> known_;
};

}  // namespace fulmar::sql
