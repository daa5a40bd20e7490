#include "engine/key_reader.h"

#include <algorithm>
#include <limits>

#include "engine/kernels.h"
#include "format/kernels.h"

namespace fulmar::engine {

using format::RowMask;
using format::Selection;

KeyReader::KeyReader(const Program& program, const std::vector<NodeId>& parts, Evaluator& block, GroupTable& table)
    : block_(block), table_(table) {
  for (const NodeId node : parts) parts_.push_back(Describe(program, node));
}

KeyReader::Part KeyReader::Describe(const Program& program, NodeId node) {
  Part part{.node = node, .is_text = program[node].type == Type::kText, .nullable = program[node].nullable};
  if (program[node].operation == Operation::kColumn) {
    part.column = &block_.Column(node);
    part.nullable = part.column->HasNulls();
  }
  if (part.is_text) part.text = part.column != nullptr ? part.column : &block_.Column(program[node].inputs[0]);
  if (part.is_text && !part.text->HasTextDictionary()) {
    part.span = std::numeric_limits<uint64_t>::max();
    return part;
  }
  if (part.is_text) part.text_numbers.assign(part.text->Strings().Size(), -1);
  Interval range = block_.TabletRange(node);
  if (range.Empty()) return part;
  if (part.column != nullptr) {
    range = {part.column->Values().CodeOfValue(range.low), part.column->Values().CodeOfValue(range.high)};
  }
  part.origin = range.low;
  part.span = format::Distance(range.low, range.high);
  return part;
}

int64_t KeyReader::Word(Part& part, int64_t value) {
  if (!part.is_text) return value;
  int64_t& number = part.text_numbers[value];
  if (number < 0) {
    arena_.Clear();
    number = table_.Intern(part.text->Strings().At(value, arena_));
  }
  return number;
}

RowMask KeyReader::NullRows(const Part& part, const RowMask& rows) {
  RowMask valid = rows;
  block_.KeepValid(part.node, valid);
  RowMask nulls = rows;
  return nulls -= valid;
}

bool KeyReader::ReadSharedKey(const RowMask& rows, int64_t* key) {
  key[parts_.size()] = 0;
  for (size_t i = 0; i < parts_.size(); ++i) {
    Part& part = parts_[i];
    if (part.is_text && !part.text->HasTextDictionary()) return false;
    const Interval range = block_.BlockRange(part.node);
    if (range.low != range.high || (part.nullable && NullRows(part, rows).Any())) return false;
    key[i] = Word(part, range.low);
  }
  return true;
}

std::optional<size_t> KeyReader::SlotCount(size_t limit) const {
  size_t count = 1;
  for (const Part& part : parts_) {
    if (part.span >= limit) return std::nullopt;
    count *= part.Size();
    if (count > limit) return std::nullopt;
  }
  return count;
}

void KeyReader::ReadCodes(const Part& part, const RowMask& rows, uint32_t* codes) {
  if (part.column != nullptr) {
    part.column->Values().Codes().DecodeNarrow(block_.Block(), part.origin, codes);
  } else {
    format::Narrow(block_.Values(part.node, rows), block_.BlockRows(), part.origin, codes);
  }
  if (!part.nullable) return;
  format::BlockArray<uint16_t> storage;
  const Selection nulls = format::Select(NullRows(part, rows), storage);
  for (size_t i = 0; i < nulls.count; ++i) codes[nulls[i]] = part.Size() - 1;
}

void KeyReader::ReadSlots(const RowMask& rows, uint32_t* slots) {
  ReadCodes(parts_[0], rows, slots);
  format::BlockArray<uint32_t> codes;
  for (size_t i = 1; i < parts_.size(); ++i) {
    ReadCodes(parts_[i], rows, codes.data());
    CombineCodes(codes.data(), parts_[i].Size(), block_.BlockRows(), slots);
  }
}

void KeyReader::KeyOfSlot(size_t slot, int64_t* key) {
  std::fill_n(key, parts_.size() + 1, 0);
  for (size_t i = parts_.size(); i-- > 0;) {
    Part& part = parts_[i];
    const size_t offset = slot % part.Size();
    slot /= part.Size();
    if (offset > part.span) {
      key[parts_.size()] |= int64_t{1} << i;
      continue;
    }
    const int64_t code = format::Advance(part.origin, offset);
    key[i] = Word(part, part.column != nullptr ? part.column->Values().ValueOfCode(code) : code);
  }
}

void KeyReader::ReadWords(Part& part, const RowMask& rows, Selection selection, int64_t* words) {
  const size_t stride = table_.KeyWords();
  if (part.is_text && !part.text->HasTextDictionary()) {
    format::BlockArray<std::string_view> texts;
    arena_.Clear();
    block_.GatherText(part.node, selection, arena_, texts.data());
    for (size_t i = 0; i < selection.count; ++i) words[i * stride] = table_.Intern(texts[i]);
    return;
  }
  const int64_t* values = block_.Values(part.node, rows);
  for (size_t i = 0; i < selection.count; ++i) words[i * stride] = Word(part, values[selection[i]]);
}

void KeyReader::ReadKeys(const RowMask& rows, Selection selection, int64_t* keys) {
  const size_t stride = table_.KeyWords();
  for (size_t i = 0; i < selection.count; ++i) keys[i * stride + parts_.size()] = 0;
  for (size_t position = 0; position < parts_.size(); ++position) {
    ReadWords(parts_[position], rows, selection, keys + position);
    if (!parts_[position].nullable) continue;
    const RowMask nulls = NullRows(parts_[position], rows);
    for (size_t i = 0; i < selection.count; ++i) {
      if (!nulls.Test(selection[i])) continue;
      keys[i * stride + position] = 0;
      keys[i * stride + parts_.size()] |= int64_t{1} << position;
    }
  }
}

}  // namespace fulmar::engine
