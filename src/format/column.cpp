#include "format/column.h"

namespace fulmar::format {

void Column::Append(const Column& source, size_t begin, size_t end) {
  if (begin == end) return;
  const size_t old_rows = Rows();
  values.insert(values.end(), source.values.data() + begin, source.values.data() + end);
  if (!source.nulls.empty()) {
    nulls.resize(old_rows);
    nulls.insert(nulls.end(), source.nulls.data() + begin, source.nulls.data() + end);
  } else if (!nulls.empty()) {
    nulls.resize(Rows());
  }

  if (kind == Kind::kStruct) {
    for (size_t child = 0; child < children.size(); ++child) children[child].Append(source.children[child], begin, end);
  } else if (kind == Kind::kBytes || kind == Kind::kList) {
    const size_t first = source.Begin(begin);
    const size_t last = source.Begin(end);
    const int64_t shift = static_cast<int64_t>(Begin(old_rows)) - static_cast<int64_t>(first);
    for (size_t row = old_rows; row < Rows(); ++row) values[row] += shift;
    if (kind == Kind::kBytes) {
      bytes.append(source.bytes, first, last - first);
    } else {
      children[0].Append(source.children[0], first, last);
    }
  }
}

void Column::Append(const Column& source, std::span<const uint32_t> rows) {
  if (kind != Kind::kInteger && kind != Kind::kReal) {
    for (const size_t row : rows) Append(source, row, row + 1);
    return;
  }
  const size_t old_rows = Rows();
  values.resize(old_rows + rows.size());
  for (size_t i = 0; i < rows.size(); ++i) values[old_rows + i] = source.values[rows[i]];
  if (!nulls.empty() || !source.nulls.empty()) nulls.resize(Rows());
  if (source.nulls.empty()) return;
  for (size_t i = 0; i < rows.size(); ++i) nulls[old_rows + i] = source.nulls[rows[i]];
}

Column Column::EmptyCopy() const {
  Column copy{.kind = kind};
  for (const Column& child : children) copy.children.push_back(child.EmptyCopy());
  return copy;
}

size_t Column::MemoryBytes() const {
  size_t total = values.size() * sizeof(int64_t) + nulls.size() + bytes.size();
  for (const Column& child : children) total += child.MemoryBytes();
  return total;
}

size_t MemoryBytes(std::span<const Column> columns) {
  size_t total = 0;
  for (const Column& column : columns) total += column.MemoryBytes();
  return total;
}

void AppendRows(const std::vector<Column>& source, std::vector<Column>& target) {
  if (target.empty()) {
    target = source;
    return;
  }
  for (size_t column = 0; column < source.size(); ++column)
    target[column].Append(source[column], 0, source[column].Rows());
}

}  // namespace fulmar::format
