#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/evaluator.h"
#include "engine/group_table.h"

namespace fulmar::engine {

// Reads the group keys of one tablet's rows, in the cheapest of three forms: one key for a whole block, a small slot
// number for each row, or a GroupTable key for each row. Not thread-safe. Its arguments must outlive it, and the
// evaluator must stay on the tablet, except that KeyOfSlot needs only the table and the tablet.
class KeyReader {
 public:
  KeyReader(const Program& program, const std::vector<NodeId>& parts, Evaluator& block, GroupTable& table);

  // Writes the key that all of `rows` share, if zone maps show that they do.
  bool ReadSharedKey(const format::RowMask& rows, int64_t* key);

  // The number of combinations of the parts' codes, if there are at most `limit`.
  std::optional<size_t> SlotCount(size_t limit) const;
  // Writes each row's slot at the row's position.
  void ReadSlots(const format::RowMask& rows, uint32_t* slots);
  void KeyOfSlot(size_t slot, int64_t* key);

  // Writes the keys of `rows`, which `selection` lists, one after the other.
  void ReadKeys(const format::RowMask& rows, format::Selection selection, int64_t* keys);

 private:
  struct Part {
    // The last code stands for NULL.
    uint32_t Size() const { return static_cast<uint32_t>(span) + (nullable ? 2 : 1); }

    NodeId node = 0;
    bool is_text = false;
    bool nullable = false;
    // Null for an expression, whose values are its codes.
    const format::ColumnReader* column = nullptr;
    // For text: the column that it comes from.
    const format::ColumnReader* text = nullptr;
    // Codes run from `origin` to `origin + span`. Text without a dictionary has none, and the widest span.
    int64_t origin = 0;
    uint64_t span = 0;
    // For each entry of a text dictionary, its number in the table, or -1.
    std::vector<int64_t> text_numbers;
  };

  Part Describe(const Program& program, NodeId node);
  // The key word for what Evaluator::Values gives.
  int64_t Word(Part& part, int64_t value);
  format::RowMask NullRows(const Part& part, const format::RowMask& rows);
  void ReadCodes(const Part& part, const format::RowMask& rows, uint32_t* codes);
  void ReadWords(Part& part, const format::RowMask& rows, format::Selection selection, int64_t* words);

  Evaluator& block_;
  GroupTable& table_;
  std::vector<Part> parts_;
  format::TextArena arena_;
};

}  // namespace fulmar::engine
