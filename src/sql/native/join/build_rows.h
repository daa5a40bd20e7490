#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/memory.h"
#include "sql/native/join/key_values.h"
#include "sql/native/join/text_copier.h"

namespace fulmar::sql {

// Rows of a join's build side as they came, with the ranges of their keys. They count against a budget together with
// the table that will be made of them. Not thread-safe. The plan and the budget must outlive it.
class BuildRows {
 public:
  struct KeyFacts {
    format::Interval range;
    bool has_null = false;
    // In place of the range, for a text.
    std::vector<engine::Text> texts;
  };

  // Without the bytes of long strings.
  static size_t BytesPerRow(const JoinPlan& plan);

  BuildRows(const JoinPlan& plan, engine::MemoryBudget& budget);

  // Both return false if the budget has refused. The rows are kept all the same.
  bool Add(duckdb::ClientContext& context, duckdb::DataChunk& rows, KeyValues& keys);
  bool Finish(KeyValues& keys);
  // Takes all that the other has, once that is finished.
  void Absorb(BuildRows&& other);

  size_t Count() const { return count_; }
  const std::vector<KeyFacts>& Keys() const { return keys_; }
  // Nothing if the engine can't index them.
  std::optional<engine::KeyPacker> Packer() const;
  std::vector<engine::Text> TakeTexts(size_t key) { return std::move(keys_[key].texts); }
  // What the strings of the chunks and of the keys point into.
  const std::vector<std::shared_ptr<engine::Arena>>& Texts() const { return texts_; }
  // Their vectors are flat.
  const std::vector<std::unique_ptr<duckdb::DataChunk>>& Chunks() const { return chunks_; }
  // It still counts against the budget.
  void FreeChunks() { chunks_.clear(); }

 private:
  void Append(const duckdb::DataChunk& source, format::RowRange rows);
  void KeepTexts(size_t key, KeyValues& keys);

  const JoinPlan& plan_;
  engine::Holding holding_;
  std::vector<engine::Holding> absorbed_;
  std::vector<std::unique_ptr<duckdb::DataChunk>> chunks_;
  // The first is its own.
  std::vector<std::shared_ptr<engine::Arena>> texts_;
  // For each column of strings that it has met.
  std::vector<std::unique_ptr<TextCopier>> copiers_;
  // Whether the last chunk has yet to be counted below.
  bool is_open_ = false;
  size_t count_ = 0;
  std::vector<KeyFacts> keys_;
};

}  // namespace fulmar::sql
