#include "catalog/row_finder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <ranges>

#include "base/first_not_below.h"
#include "catalog/buffer_segment.h"
#include "catalog/stored_tablets.h"
#include "catalog/tablet_files.h"
#include "catalog/tablet_memo.h"
#include "format/decode_rows.h"
#include "format/key_search.h"
#include "format/tablet_reader.h"

namespace fulmar::catalog {
namespace {

namespace bloom = format::bloom;

// Keys are sought this many at a time, each step for all of them before the next, so that their cache misses overlap.
constexpr size_t kBatchKeys = 64;

// It has no initialisers, so that an array of them costs a lookup of one key nothing.
struct Probe {
  size_t row;
  uint64_t hash;
  uint64_t bloom_bits;
  std::optional<RowPlace>* result;
};

// A probe at one tablet.
struct Visit {
  const Probe* probe;
  TabletPosition position;
  const format::KeySearch* search;
  const uint64_t* bloom_word;
  uint64_t bloom_bits;
};

// A visit that has found the key, in a row that may be dead.
struct Hit {
  const Visit* visit;
  const RowSet* dead;
  uint32_t row;
};

// The one tablet of the layer that may have the key.
[[gnu::always_inline]] inline std::optional<size_t> CandidateIn(const KeyLayer& layer, std::string_view prefix,
                                                                format::KeyRow sought) {
  const format::Column& first = *sought.columns.front();
  const int64_t key = first.kind == format::Kind::kBytes ? format::ZoneKey(prefix, first.Bytes(sought.row))
                                                         : first.NumberKey(sought.row);
  const size_t index = FirstNotBelow(layer.highest, key);
  return index == layer.highest.size() || key < layer.lowest[index] ? std::nullopt : std::optional(index);
}

// The places are the buffer's segments, newest first, and then the layers of tablets.
class BatchSearch {
 public:
  BatchSearch(const TableSnapshot& table, const KeyLayers& layers, std::span<const format::Column* const> key,
              std::span<Probe> probes)
      : table_(table), layers_(layers), key_(key), probes_(probes) {}

  static size_t Segments(const TableSnapshot& table) { return table.TabletCount() - table.StoredTabletCount(); }

  bool IsDone() const { return probes_.empty(); }

  // Returns how many keys it has found there.
  size_t SearchIn(size_t place) {
    const size_t sought = probes_.size();
    if (const size_t segments = Segments(table_); place < segments) {
      SearchSegment(static_cast<TabletPosition>(table_.TabletCount() - 1 - place));
    } else {
      SearchLayer(layers_.prefix, layers_.layers[place - segments]);
    }
    return sought - probes_.size();
  }

 private:
  format::KeyRow KeyOf(const Probe& probe) const { return {key_, probe.row}; }

  void SearchSegment(TabletPosition position) {
    const BufferSegment& segment = *table_.Segment(position);
    const std::span<const uint64_t> words = segment.Index().BloomWords();
    for (const Probe& probe : probes_) __builtin_prefetch(&words[bloom::WordOf(probe.hash, words.size())]);
    std::array<const Probe*, kBatchKeys> storage;
    const Probe** end = storage.data();
    for (const Probe& probe : probes_) {
      *end = &probe;
      end += bloom::Has(words[bloom::WordOf(probe.hash, words.size())], probe.bloom_bits) ? 1 : 0;
    }
    const std::span passed(storage.data(), end);
    for (const Probe* probe : passed) segment.Index().Prefetch(probe->hash);
    const RowSet& dead = table_.Dead(position);
    bool has_found = false;
    for (const Probe* probe : passed) {
      const auto is_key = [&](uint32_t row) { return KeyOf(*probe) == format::KeyRow{segment.Key(), row}; };
      has_found |= Accept(*probe, position, segment.Index().Find(probe->hash, is_key), dead);
    }
    if (has_found) DropFound();
  }

  void SearchLayer(std::string_view prefix, const KeyLayer& layer) {
    std::array<Visit, kBatchKeys> storage;
    Visit* end = storage.data();
    for (const Probe& probe : probes_) {
      const std::optional<size_t> index = CandidateIn(layer, prefix, KeyOf(probe));
      if (index) *end++ = StartVisit(probe, layer.positions[*index], layer.files[*index]->Keys(table_.Definition()));
    }
    end = std::remove_if(storage.data(), end, [](const Visit& visit) {
      return visit.bloom_word != nullptr && !bloom::Has(*visit.bloom_word, visit.bloom_bits);
    });
    const std::span visits(storage.data(), end);
    for (const Visit& visit : visits) visit.search->Prefetch(KeyOf(*visit.probe), visit.probe->hash);
    std::array<Hit, kBatchKeys> hits;
    size_t count = 0;
    for (const Visit& visit : visits) {
      const std::optional<uint32_t> row = visit.search->Find(KeyOf(*visit.probe), visit.probe->hash);
      if (!row) continue;
      const bool is_same_tablet = count > 0 && hits[count - 1].visit->position == visit.position;
      const RowSet* dead = is_same_tablet ? hits[count - 1].dead : &table_.Dead(visit.position);
      hits[count++] = {&visit, dead, *row};
      PrefetchRow(*dead, *row);
    }
    bool has_found = false;
    for (const Hit& hit : std::span(hits).first(count)) {
      has_found |= Accept(*hit.visit->probe, hit.visit->position, hit.row, *hit.dead);
    }
    if (has_found) DropFound();
  }

  Visit StartVisit(const Probe& probe, TabletPosition position, const format::KeySearch& search) const {
    const std::span<const uint64_t> words = search.BloomWords();
    if (words.empty()) return {&probe, position, &search, nullptr, 0};
    const bool is_whole = search.HashesWholeKey() || key_.size() == 1;
    const uint64_t hash = is_whole ? probe.hash : KeyOf(probe).FirstHash();
    const uint64_t* word = &words[bloom::WordOf(hash, words.size())];
    __builtin_prefetch(word);
    return {&probe, position, &search, word, is_whole ? probe.bloom_bits : bloom::BitsOf(hash)};
  }

  static bool Accept(const Probe& probe, TabletPosition position, std::optional<uint32_t> row, const RowSet& dead) {
    if (!row || dead.Contains(*row)) return false;
    *probe.result = RowPlace{position, *row};
    return true;
  }

  void DropFound() {
    const auto found = std::ranges::remove_if(probes_, [](const Probe& probe) { return probe.result->has_value(); });
    probes_ = probes_.first(probes_.size() - found.size());
  }

  const TableSnapshot& table_;
  const KeyLayers& layers_;
  std::span<const format::Column* const> key_;
  // Those that have not been found.
  std::span<Probe> probes_;
};

// A key is live in one place at most, so the order of the places matters only for speed. Hot keys are mostly in the
// buffer and others in the largest layer, so later batches begin where the earlier ones found most.
class SearchOrder {
 public:
  SearchOrder(size_t first_place, size_t end_place, size_t keys)
      : first_(first_place), count_(end_place - first_place), ranking_(keys > kBatchKeys ? count_ : 0) {
    for (size_t i = 0; i < ranking_.size(); ++i) ranking_[i].place = first_ + i;
  }

  void Run(BatchSearch search) {
    if (std::has_single_bit(batches_++)) std::ranges::stable_sort(ranking_, std::greater(), &Ranked::found);
    for (size_t i = 0; i < count_ && !search.IsDone(); ++i) {
      if (ranking_.empty()) {
        search.SearchIn(first_ + i);
      } else {
        ranking_[i].found += search.SearchIn(ranking_[i].place);
      }
    }
  }

 private:
  struct Ranked {
    size_t place = 0;
    size_t found = 0;
  };

  size_t first_;
  size_t count_;
  // Empty if there is only one batch.
  std::vector<Ranked> ranking_;
  size_t batches_ = 0;
};

// One column of one tablet or segment.
struct Source {
  static Source Of(const TableSnapshot& table, TabletPosition tablet, const ColumnDefinition& column) {
    if (const BufferSegment* segment = table.Segment(tablet)) {
      const format::Column* values = segment->Column(column.id);
      return {nullptr, values != nullptr ? values : &column.backfill};
    }
    const format::TabletReader& reader = table.Stored()->At(tablet).file->Keys(table.Definition()).Tablet();
    return {&reader.Column(column.id, column.backfill), nullptr};
  }

  Source Descendant(const format::ColumnPath& path) const {
    if (stored != nullptr) return {&stored->Descendant(path), nullptr};
    const format::Column* field = buffered;
    for (const uint32_t child : path) field = &field->children[child];
    return {nullptr, field};
  }

  // A backfill has one row for all.
  size_t IndexOf(size_t row) const { return std::min(row, buffered->Rows() - 1); }

  void Prefetch(size_t row) const {
    if (stored == nullptr) return __builtin_prefetch(&buffered->values[IndexOf(row)]);
    const format::Kind kind = stored->GetKind();
    if (kind == format::Kind::kInteger || kind == format::Kind::kReal) stored->Values().Prefetch(row);
  }

  void Append(size_t row, format::Column& out) const {
    if (stored != nullptr) return stored->AppendRow(row, out);
    out.Append(*buffered, IndexOf(row), IndexOf(row) + 1);
  }

  // One of the two is null.
  const format::ColumnReader* stored;
  const format::Column* buffered;
};

// `sought` is a range of row numbers.
void Search(const TableSnapshot& table, std::span<const format::Column* const> key, const auto& sought, Within within,
            std::span<std::optional<RowPlace>> rows) {
  const KeyLayers& layers = table.Stored()->Layers(table.Definition());
  const size_t segments = BatchSearch::Segments(table);
  SearchOrder order(within == Within::kTablets ? segments : 0,
                    segments + (within == Within::kBuffer ? 0 : layers.layers.size()), sought.size());
  std::array<Probe, kBatchKeys> probes;
  for (size_t first = 0; first < sought.size(); first += kBatchKeys) {
    const size_t count = std::min<size_t>(kBatchKeys, sought.size() - first);
    for (size_t i = 0; i < count; ++i) {
      const size_t row = sought[first + i];
      const uint64_t hash = format::KeyRow{key, row}.Hash();
      rows[row].reset();
      probes[i] = {row, hash, bloom::BitsOf(hash), &rows[row]};
    }
    order.Run({table, layers, key, std::span(probes).first(count)});
  }
}

auto AllRows(size_t count) { return std::views::iota(uint32_t{0}, static_cast<uint32_t>(count)); }

}  // namespace

void FindRows(const TableSnapshot& table, std::span<const format::Column* const> key,
              std::span<std::optional<RowPlace>> rows) {
  Search(table, key, AllRows(rows.size()), Within::kTable, rows);
}

void FindStoredRows(const TableSnapshot& table, std::span<const format::Column* const> key,
                    std::span<std::optional<RowPlace>> rows) {
  Search(table, key, AllRows(rows.size()), Within::kTablets, rows);
}

void FindSomeRows(const TableSnapshot& table, std::span<const format::Column* const> key,
                  std::span<const uint32_t> sought, Within within, std::span<std::optional<RowPlace>> rows) {
  Search(table, key, sought, within, rows);
}

std::vector<std::optional<RowPlace>> FindKeysOf(const TableSnapshot& table, const format::TabletReader& tablet,
                                                std::span<const uint32_t> rows) {
  std::vector<format::Column> columns;
  for (const format::ColumnId id : table.Definition().primary_key) {
    const format::Column& backfill = table.Definition().FindColumn(id)->backfill;
    format::DecodeRows(tablet.Column(id, backfill), rows, columns.emplace_back(backfill.EmptyCopy()));
  }
  format::KeyColumns key(columns.size());
  std::iota(key.begin(), key.end(), columns.data());
  std::vector<std::optional<RowPlace>> found(rows.size());
  FindRows(table, key, found);
  return found;
}

KeysByTablet FindBufferedRows(const TableSnapshot& table, std::span<const format::Column* const> key,
                              std::span<std::optional<RowPlace>> rows) {
  Search(table, key, AllRows(rows.size()), Within::kBuffer, rows);
  KeysByTablet candidates;
  const KeyLayers& layers = table.Stored()->Layers(table.Definition());
  for (const KeyLayer& layer : layers.layers) {
    for (uint32_t row = 0; row < rows.size(); ++row) {
      const std::optional<size_t> index = rows[row] ? std::nullopt : CandidateIn(layer, layers.prefix, {key, row});
      if (index) candidates[layer.positions[*index]].push_back(row);
    }
  }
  return candidates;
}

std::optional<uint32_t> FindInTablet(const TableSnapshot& table, TabletPosition tablet,
                                     std::span<const format::Column* const> key, size_t row) {
  const format::KeyRow sought{key, row};
  return table.Stored()->At(tablet).file->Keys(table.Definition()).Find(sought, sought.Hash());
}

void ReadRows(const TableSnapshot& table, size_t position, std::span<const RowPlace> rows, format::Column& out,
              const format::ColumnPath& path) {
  const ColumnDefinition& column = table.Definition().columns[position];
  if (out.values.empty()) out.values.reserve(rows.size());
  TabletMemo source_of([&](TabletPosition tablet) { return Source::Of(table, tablet, column).Descendant(path); });
  std::array<Source, kBatchKeys> sources;
  for (; !rows.empty(); rows = rows.subspan(std::min(kBatchKeys, rows.size()))) {
    const std::span batch = rows.first(std::min(kBatchKeys, rows.size()));
    for (size_t i = 0; i < batch.size(); ++i) (sources[i] = source_of[batch[i].tablet]).Prefetch(batch[i].row);
    for (size_t i = 0; i < batch.size(); ++i) sources[i].Append(batch[i].row, out);
  }
}

}  // namespace fulmar::catalog
