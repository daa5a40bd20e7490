#include "catalog/row_set.h"

#include <algorithm>
#include <ranges>

#include "base/byte_codec.h"
#include "format/tablet_writer.h"

namespace fulmar::catalog {

using format::kBlockRows;
using format::RowMask;

namespace {

// A builder that has changed one page in this many copies all the others at once, which costs much less for each.
constexpr size_t kPagesPerChangedPage = 16;

// Room for the pages, side by side. Asking the allocator for an aligned block takes several times as long as aligning
// within a larger one.
template <typename Page>
std::shared_ptr<Page> AllocatePages(size_t count) {
  size_t size = count * sizeof(Page) + alignof(Page);
  const auto room = std::make_shared_for_overwrite<char[]>(size);
  void* start = room.get();
  return {room, static_cast<Page*>(std::align(alignof(Page), count * sizeof(Page), start, size))};
}

}  // namespace

size_t RowSet::End() const {
  size_t end = pages_.size() * kPageRows;
  while (end > 0 && !Contains(end - 1)) --end;
  return end;
}

RowSet RowSet::Without(const RowSet& other) const {
  if (other.count_ == 0) return *this;
  RowSet rest;
  rest.pages_.resize(pages_.size());
  for (size_t page = 0; page < pages_.size(); ++page) {
    const Page* others = page < other.pages_.size() ? other.pages_[page].get() : nullptr;
    if (!pages_[page] || pages_[page].get() == others) continue;
    const auto room = AllocatePages<Page>(1);
    Page& rows = *new (room.get()) Page(*pages_[page]);
    const size_t before = rest.count_;
    for (size_t block = 0; block < kPageBlocks; ++block) {
      if (others != nullptr) rows[block] -= (*others)[block];
      rest.count_ += rows[block].Count();
    }
    if (rest.count_ > before) rest.pages_[page] = room;
  }
  return rest;
}

// Runs of absent and of present rows, in turn.
std::string RowSet::Encode() const {
  std::string bytes;
  format::RowRange run;
  size_t previous_end = 0;
  const auto put = [&] {
    PutNumber(run.begin - previous_end, bytes);
    PutNumber(run.Size(), bytes);
    previous_end = run.end;
  };
  ForEach([&](size_t row) {
    if (row != run.end) {
      if (run.Size() > 0) put();
      run.begin = row;
    }
    run.end = row + 1;
  });
  if (run.Size() > 0) put();
  return bytes;
}

RowSet RowSet::Decode(std::string_view bytes) {
  Builder rows;
  format::RowRange run;
  for (ByteReader reader(bytes); !reader.AtEnd();) {
    run.begin = run.end + reader.Number();
    run.end = run.begin + reader.Number();
    if (run.begin > run.end || run.end > format::kMaxTabletValues) {
      throw Error(sqlstate::kCorruptData, "a deleted row lies outside any tablet");
    }
    rows.AddRange(run);
  }
  return std::move(rows).Build();
}

size_t RowSet::Builder::Add(size_t row) {
  if (set_.Contains(row)) return 0;
  OwnPage(row / kPageRows)[row / kBlockRows % kPageBlocks].Set(row % kBlockRows);
  ++set_.count_;
  return 1;
}

size_t RowSet::Builder::Add(const RowSet& rows) {
  const size_t before = set_.count_;
  for (size_t block = 0; block < rows.pages_.size() * kPageBlocks; ++block) {
    if (const RowMask* mask = rows.Block(block)) AddToBlock(block, *mask);
  }
  return set_.count_ - before;
}

void RowSet::Builder::AddRange(format::RowRange rows) {
  constexpr size_t kFewRows = 16;
  if (rows.Size() <= kFewRows) {
    for (size_t row = rows.begin; row < rows.end; ++row) Add(row);
    return;
  }
  for (size_t first = rows.begin / kBlockRows * kBlockRows; first < rows.end; first += kBlockRows) {
    RowMask mask = RowMask::First(std::min(rows.end - first, kBlockRows));
    mask.ClearRange(0, std::max(rows.begin, first) - first);
    AddToBlock(first / kBlockRows, mask);
  }
}

void RowSet::Builder::AddToBlock(size_t block, RowMask rows) {
  if (const RowMask* old = set_.Block(block)) rows -= *old;
  if (!rows.Any()) return;
  OwnPage(block / kPageBlocks)[block % kPageBlocks] |= rows;
  set_.count_ += rows.Count();
}

RowSet::Page& RowSet::Builder::OwnPage(size_t page) {
  if (page >= set_.pages_.size()) set_.pages_.resize(page + 1);
  if (page >= own_pages_.size()) own_pages_.resize(set_.pages_.size());
  if (own_pages_[page] != nullptr) return *own_pages_[page];
  const auto is_shared = [&](size_t each) { return set_.pages_[each] && own_pages_[each] == nullptr; };
  const auto own = [&](size_t each, const std::shared_ptr<Page>& room, Page* place) {
    own_pages_[each] = set_.pages_[each] ? new (place) Page(*set_.pages_[each]) : new (place) Page();
    set_.pages_[each] = {room, own_pages_[each]};
  };
  const size_t pages = own_pages_.size();
  if (!is_shared(page) || (pages - std::ranges::count(own_pages_, nullptr)) * kPagesPerChangedPage < pages) {
    const auto room = AllocatePages<Page>(1);
    own(page, room, room.get());
    return *own_pages_[page];
  }
  const auto numbers = std::views::iota(size_t{0}, pages);
  const auto room = AllocatePages<Page>(std::ranges::count_if(numbers, is_shared));
  for (Page* next = room.get(); const size_t each : numbers) {
    if (is_shared(each)) own(each, room, next++);
  }
  return *own_pages_[page];
}

}  // namespace fulmar::catalog
