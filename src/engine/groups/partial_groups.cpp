#include "engine/groups/partial_groups.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <numeric>

#include "engine/groups/text.h"

namespace fulmar::engine {
namespace {

constexpr size_t kWordBytes = sizeof(uint64_t);
constexpr size_t kWriteBytes = size_t{256} << 10;

size_t PartitionOf(const uint64_t* row) { return *row >> (64 - kPartitionBits); }

template <size_t kWidth>
void Distribute(const GroupRows& groups, size_t any_width, std::array<uint64_t*, kPartitions>& next) {
  const size_t width = kWidth > 0 ? kWidth : any_width;
  for (const uint64_t *row = groups.Row(0), *end = groups.Row(groups.Size()); row < end; row += width) {
    uint64_t*& target = next[PartitionOf(row)];
    std::memcpy(target, row, width * kWordBytes);
    target += width;
    __builtin_prefetch(target + 2 * 64 / kWordBytes, 1);
  }
}

// Calls visit(words) for each text of the rows that is not inline.
template <typename Visit>
void ForEachLongText(const GroupLayout& layout, std::span<uint64_t> rows, Visit visit) {
  if (layout.Texts().empty()) return;
  for (size_t row = 0; row < rows.size(); row += layout.Width()) {
    for (const size_t offset : layout.Texts()) {
      if (!Text::At(&rows[row + offset]).IsInline()) visit(&rows[row + offset]);
    }
  }
}

}  // namespace

void PartialGroups::Add(const GroupRows& groups) {
  if (groups.Size() == 0) return;
  const size_t width = layout_.Width();
  auto* rows = reinterpret_cast<uint64_t*>(rows_.Take(groups.Size() * width * kWordBytes));
  Run& run = runs_.emplace_back(rows);
  for (size_t group = 0; group < groups.Size(); ++group) ++run.begins[PartitionOf(groups.Row(group)) + 1];
  std::array<uint64_t*, kPartitions> next{};
  for (size_t partition = 0; partition < kPartitions; ++partition) {
    row_counts_[partition] += run.begins[partition + 1];
    run.begins[partition + 1] += run.begins[partition];
    next[partition] = rows + run.begins[partition] * width;
  }
  constexpr std::array kByWidth = {Distribute<0>, Distribute<1>, Distribute<2>, Distribute<3>,
                                   Distribute<4>, Distribute<5>, Distribute<6>};
  kByWidth[width < kByWidth.size() ? width : 0](groups, width, next);
  ForEachLongText(layout_, {rows, groups.Size() * width}, [&](uint64_t* words) {
    constexpr size_t kPrefetchDistance = 8;
    if (words + kPrefetchDistance * width < rows + groups.Size() * width)
      Text::At(words + kPrefetchDistance * width).Prefetch();
    const Text text = Text::At(words);
    text.CopiedTo(texts_.Take(text.Size())).Store(words);
  });
}

std::span<const uint64_t> PartialGroups::RowsOf(const Run& run, size_t partition) const {
  return {run.rows + run.begins[partition] * layout_.Width(), run.rows + run.begins[partition + 1] * layout_.Width()};
}

PartialGroups::Extent PartialGroups::Serialize(size_t partition, std::string& out) const {
  std::vector<uint64_t> rows;
  for (const Run& run : runs_) std::ranges::copy(RowsOf(run, partition), std::back_inserter(rows));
  const size_t begin = out.size();
  out.resize(begin + rows.size() * kWordBytes);
  ForEachLongText(layout_, rows, [&](uint64_t* words) {
    const Text text = Text::At(words);
    words[1] = out.size() - begin;
    out.append(text.View());
  });
  if (!rows.empty()) std::memcpy(&out[begin], rows.data(), rows.size() * kWordBytes);
  return {file_bytes_ + begin, out.size() - begin, rows.size() / layout_.Width()};
}

void PartialGroups::Spill(const std::filesystem::path& folder) {
  if (file_ == nullptr) {
    static std::atomic<uint64_t> files = 0;
    const std::filesystem::path path = folder / fmt::format("groups-{}", files++);
    file_ = std::make_unique<store::LocalFile>(path, O_RDWR | O_CREAT | O_EXCL);
    ::unlink(path.c_str());
  }
  std::string bytes;
  for (size_t partition = 0; partition < kPartitions; ++partition) {
    if (const Extent extent = Serialize(partition, bytes); extent.rows > 0) extents_[partition].push_back(extent);
    if (bytes.size() < kWriteBytes && partition + 1 < kPartitions) continue;
    file_->Write(bytes);
    file_bytes_ += bytes.size();
    bytes.clear();
  }
  runs_.clear();
  rows_ = {};
  texts_ = {};
}

size_t PartialGroups::SpilledBytesIn(size_t partition) const {
  size_t bytes = 0;
  for (const Extent& extent : extents_[partition]) bytes += extent.bytes;
  return bytes;
}

void PartialGroups::Read(size_t partition, const Visit& visit) const {
  // The slices are too short for the processor to notice that they are read in order.
  constexpr size_t kPrefetchDistance = 2;
  for (size_t run = 0; run < runs_.size(); ++run) {
    if (run + 2 * kPrefetchDistance < runs_.size()) {
      __builtin_prefetch(&runs_[run + 2 * kPrefetchDistance]);
      __builtin_prefetch(&runs_[run + 2 * kPrefetchDistance].begins[partition]);
      const auto later = RowsOf(runs_[run + kPrefetchDistance], partition);
      for (size_t word = 0; word < std::min<size_t>(later.size(), 128); word += 8) __builtin_prefetch(&later[word]);
    }
    visit(RowsOf(runs_[run], partition), true);
  }
  std::vector<uint64_t> words;
  for (const Extent& extent : extents_[partition]) {
    words.resize(extent.bytes / kWordBytes + 1);
    auto* bytes = reinterpret_cast<char*>(words.data());
    file_->ReadAt(extent.offset, {bytes, extent.bytes});
    const auto rows = std::span(words).first(extent.rows * layout_.Width());
    ForEachLongText(layout_, rows, [&](uint64_t* text) { text[1] = std::bit_cast<uint64_t>(bytes + text[1]); });
    visit(rows, false);
  }
}

}  // namespace fulmar::engine
