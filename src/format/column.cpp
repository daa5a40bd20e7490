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

}  // namespace fulmar::format
