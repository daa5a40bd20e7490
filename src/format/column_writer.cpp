#include "format/column_writer.h"

#include <algorithm>

#include "base/error.h"
#include "format/bloom_filter.h"
#include "format/column_reader.h"
#include "format/encodings/codec.h"
#include "format/encodings/sorted_codes.h"
#include "format/hash.h"
#include "format/hash_index.h"
#include "format/inverted_index.h"
#include "format/kernels.h"
#include "format/stored_strings.h"
#include "format/tablet_writer.h"

namespace fulmar::format {
namespace {

template <typename T>
void Repeat(std::vector<T>& values, size_t repeats) {
  const size_t size = values.size();
  values.resize(size * repeats);
  for (size_t i = size; i < values.size(); ++i) values[i] = values[i - size];
}

// Gives each NULL row the value of a neighbour, which leaves ranges, runs and steps as they are.
void FillNulls(std::vector<int64_t>& values, const std::vector<uint8_t>& nulls) {
  const size_t first_valid = std::ranges::find(nulls, 0) - nulls.begin();
  int64_t latest = first_valid < nulls.size() ? values[first_valid] : 0;
  for (size_t row = 0; row < nulls.size(); ++row) values[row] = latest = nulls[row] != 0 ? latest : values[row];
}

// Calls visit(hash) at least once for each distinct key.
template <typename Visit>
void ForEachHash(std::span<const int64_t> keys, Interval range, Visit visit) {
  if (range.Empty()) return;
  const uint64_t span = Distance(range.low, range.high);
  if (span >= keys.size() / 2) {
    for (const int64_t key : keys) visit(HashInteger(key));
    return;
  }
  std::vector<uint8_t> seen(span + 1);
  for (const int64_t key : keys) seen[Distance(range.low, key)] = 1;
  for (uint64_t distance = 0; distance <= span; ++distance) {
    if (seen[distance] != 0) visit(HashInteger(Advance(range.low, distance)));
  }
}

// A string above or equal to `text` that is short, unless `text` begins with nothing but the greatest byte.
std::string UpperBound(std::string_view text) {
  if (text.size() <= kBoundBytes) return std::string(text);
  const auto high = ValueSet::WithPrefix(std::string(text.substr(0, kBoundBytes))).ranges[0].high;
  return high ? std::get<std::string>(*high) : std::string(text);
}

// Writes one column, and its children through writers of their own.
class ColumnWriter {
 public:
  // Where a column lies in the outermost one.
  struct Place {
    ColumnPath path;
    // As WriteInvertedIndex takes them.
    std::span<const int64_t> row_ends;
  };

  ColumnWriter(Column column, const ColumnOptions& options, Place place, ContainerWriter& writer)
      : column_(std::move(column)),
        options_(options),
        place_(std::move(place)),
        choice_{options.forced_encoding},
        writer_(writer) {}

  ColumnSummary Write() && {
    const size_t size_before = writer_.Size();
    if (std::max(rows_, column_.bytes.size()) > kMaxTabletValues) {
      throw Error(sqlstate::kLimitExceeded, "a column of one tablet can't hold over {} values or bytes",
                  kMaxTabletValues);
    }
    writer_.Number(static_cast<uint64_t>(column_.kind));
    WriteNulls();
    if (column_.kind == Kind::kStruct) WriteStruct();
    if (column_.kind == Kind::kList) WriteList();
    if (column_.kind != Kind::kStruct && column_.kind != Kind::kList) WriteLeaf();
    summary_.stored_bytes = writer_.Size() - size_before;
    return std::move(summary_);
  }

 private:
  void WriteNulls() {
    Repeat(column_.nulls, options_.repeats);
    summary_.null_count = column_.nulls.size() - std::ranges::count(column_.nulls, 0);
    if (summary_.null_count == 0) column_.nulls.clear();
    const Nulls nulls = summary_.null_count == 0      ? Nulls::kNone
                        : summary_.null_count < rows_ ? Nulls::kSome
                                                      : Nulls::kAll;
    writer_.Number(static_cast<uint64_t>(nulls));
    if (nulls != Nulls::kSome) return;
    const auto words = writer_.NewArray<uint64_t>((rows_ + 63) / 64);
    for (size_t row = 0; row < rows_; ++row) words[row / 64] |= uint64_t{column_.nulls[row] == 0} << (row % 64);
  }

  std::string WriteChild(uint32_t child, std::span<const int64_t> row_ends) {
    Place place{place_.path, row_ends};
    place.path.push_back(child);
    ColumnWriter writer(std::move(column_.children[child]), options_, std::move(place), writer_);
    return summary_.children.emplace_back(std::move(writer).Write()).encoding;
  }

  void WriteStruct() {
    writer_.Number(column_.children.size());
    std::string fields;
    for (uint32_t field = 0; field < column_.children.size(); ++field) {
      fields += (field == 0 ? "" : ", ") + WriteChild(field, place_.row_ends);
    }
    summary_.encoding = "struct(" + fields + ")";
  }

  void WriteList() {
    const size_t rows = column_.Rows();
    const size_t elements = column_.children[0].Rows();
    Repeat(column_.values, options_.repeats);
    for (size_t row = rows; row < rows_; ++row) column_.values[row] += static_cast<int64_t>(row / rows * elements);
    const std::string ends = WriteSequence(Profile(column_.values), choice_, writer_);
    writer_.Number(elements * options_.repeats);
    std::vector<int64_t> nested_ends(place_.row_ends.begin(), place_.row_ends.end());
    for (int64_t& end : nested_ends) end = static_cast<int64_t>(column_.Begin(end));
    summary_.encoding = "list(" + ends + ", " + WriteChild(0, nested_ends.empty() ? column_.values : nested_ends) + ")";
  }

  bool IsIndexed(IndexMethod method) const {
    return std::ranges::any_of(
        options_.indexes, [&](const IndexSpec& index) { return index.method == method && index.Covers(place_.path); });
  }

  void WriteLeaf() {
    column_.kind == Kind::kBytes ? WriteText() : WriteNumbers();
    const bool is_inverted = IsIndexed(IndexMethod::kInverted);
    writer_.Number(is_inverted ? 1 : 0);
    if (is_inverted) WriteInvertedIndex(column_, place_.row_ends, writer_);
  }

  void WriteNumbers() {
    Repeat(column_.values, options_.repeats);
    FillNulls(column_.values, column_.nulls);
    Profile values(column_.values);
    std::vector<int64_t> real_keys;
    if (column_.kind == Kind::kReal) {
      real_keys = column_.values;
      RealsToKeys(real_keys.data(), real_keys.size());
    }
    const Profile keys = column_.kind == Kind::kReal ? Profile(real_keys) : values;
    const Interval range = summary_.null_count < rows_ ? keys.range : Interval{};
    summary_.has_bounds = !range.Empty();
    if (summary_.has_bounds) std::tie(summary_.minimum, summary_.maximum) = std::pair(range.low, range.high);
    ForEachHash(keys.values, range, [&](uint64_t hash) { summary_.distinct.Add(hash); });

    values.distinct = summary_.distinct.Estimate();
    summary_.encoding = (column_.kind == Kind::kReal ? WriteReals : WriteSequence)(values, choice_, writer_);
    WriteZones(keys);
    WriteBloomFilter([&](auto add) { ForEachHash(keys.values, range, add); });
  }

  void WriteText() {
    std::vector<uint64_t> hashes(column_.Rows());
    const auto for_each_hash = [&](auto visit) {
      for (size_t row = 0; row < hashes.size(); ++row) {
        if (!column_.IsNull(row)) visit(hashes[row]);
      }
    };
    for (size_t row = 0; row < hashes.size(); ++row) {
      const std::string_view text = column_.Bytes(row);
      hashes[row] = HashBytes(text);
      summary_.longest_value_bytes = std::max<uint64_t>(summary_.longest_value_bytes, text.size());
    }
    for_each_hash([&](uint64_t hash) { summary_.distinct.Add(hash); });
    PrefersDictionary() ? WriteDictionary(hashes) : WriteEachString();
    WriteBloomFilter(for_each_hash);
  }

  bool PrefersDictionary() const {
    if (summary_.null_count == rows_) return false;
    if (options_.repeats > 1 || choice_.forced == Encoding::kDictionary) return true;
    if (choice_.forced == Encoding::kPlain || choice_.forced == Encoding::kFsst) return false;
    // Text that is compressed takes about half its length, and its end a byte. Reading codes is so much faster that
    // a tie goes to the dictionary, unless it is so large that most lookups would decode an entry.
    const uint64_t distinct = summary_.distinct.Estimate();
    const auto values = static_cast<double>(rows_ - summary_.null_count);
    const double string_bytes = static_cast<double>(column_.bytes.size()) / values / 2 + 1;
    const double code_bytes = std::bit_width(distinct) / 8.0;
    return static_cast<double>(distinct) <= values / 3 &&
           static_cast<double>(distinct) * string_bytes + values * code_bytes <= 1.25 * values * string_bytes;
  }

  void WriteDictionary(const std::vector<uint64_t>& hashes) {
    HashIndex index;
    std::vector<std::string_view> entries;
    std::vector<int64_t> codes(column_.Rows());
    for (size_t row = 0; row < codes.size(); ++row) {
      if (column_.IsNull(row)) continue;
      const std::string_view text = column_.Bytes(row);
      codes[row] = index.FindOrAdd(hashes[row], [&](uint32_t code) { return entries[code] == text; });
      if (index.Size() > entries.size()) entries.push_back(text);
    }
    SortDictionary(entries, codes);
    SetTextBounds(entries.front(), entries.back(), summary_);
    Repeat(codes, options_.repeats);
    FillNulls(codes, column_.nulls);

    Column strings{.kind = Kind::kBytes};
    for (const std::string_view entry : entries) strings.values.push_back(std::ssize(strings.bytes.append(entry)));
    writer_.Number(entries.size());
    // Entries are reached one at a time, for which packed ends are fastest.
    const std::string description = WriteStrings(std::move(strings), Choice{}.Inside(Encoding::kDelta), writer_);
    const Profile profile(codes);
    summary_.encoding = Describe(Encoding::kDictionary, description + ", " + WriteSequence(profile, choice_, writer_));
    WriteZones(profile);
  }

  void WriteEachString() {
    // Repeated rows come here only when all are NULL.
    column_.values.resize(rows_);
    std::vector<std::optional<std::pair<std::string_view, std::string_view>>> block_bounds(BlockCount(rows_));
    std::optional<std::pair<std::string_view, std::string_view>> bounds;
    const auto widen = [](auto& range, std::string_view text) {
      if (!range) range.emplace(text, text);
      if (text < range->first) range->first = text;
      if (text > range->second) range->second = text;
    };
    for (size_t row = 0; row < rows_; ++row) {
      if (!column_.IsNull(row)) widen(block_bounds[row / kBlockRows], column_.Bytes(row));
    }
    for (const auto& block : block_bounds) {
      if (!block) continue;
      widen(bounds, block->first);
      widen(bounds, block->second);
    }
    std::string prefix;
    if (bounds) {
      SetTextBounds(bounds->first, bounds->second, summary_);
      constexpr size_t kMaxPrefixBytes = 256;
      const std::string_view least = bounds->first.substr(0, kMaxPrefixBytes);
      prefix.assign(least.begin(), std::ranges::mismatch(least, bounds->second).in1);
    }
    std::vector<Interval> zones;
    zones.reserve(block_bounds.size());
    for (const auto& block : block_bounds) {
      zones.push_back(block ? Interval{ZoneKey(prefix, block->first), ZoneKey(prefix, block->second)} : Interval{});
    }

    writer_.Number(0);
    // An inverted index has yet to read them.
    Column strings =
        IsIndexed(IndexMethod::kInverted)
            ? column_
            : Column{.kind = Kind::kBytes, .values = std::move(column_.values), .bytes = std::move(column_.bytes)};
    summary_.encoding = WriteStrings(std::move(strings), choice_, writer_);
    writer_.Text(prefix);
    writer_.Array<Interval>(zones);
  }

  void WriteZones(const Profile& keys) {
    if (column_.nulls.empty()) return writer_.Array<Interval>(keys.block_ranges);
    std::vector<Interval> zones(keys.block_ranges.size());
    for (size_t row = 0; row < rows_; ++row) {
      if (column_.nulls[row] == 0) zones[row / kBlockRows].Include({keys.values[row], keys.values[row]});
    }
    writer_.Array<Interval>(zones);
  }

  template <typename ForEach>
  void WriteBloomFilter(ForEach for_each_hash) {
    const bool is_wanted = options_.has_bloom_filter || IsIndexed(IndexMethod::kBloom);
    const uint64_t count = is_wanted ? bloom::WordCount(summary_.distinct.Estimate()) : 0;
    const auto words = writer_.NewArray<uint64_t>(count);
    if (count > 0) for_each_hash([&](uint64_t hash) { words[bloom::WordOf(hash, count)] |= bloom::BitsOf(hash); });
  }

  Column column_;
  ColumnOptions options_;
  Place place_;
  size_t rows_ = column_.Rows() * options_.repeats;
  Choice choice_;
  ContainerWriter& writer_;
  ColumnSummary summary_;
};

}  // namespace

void SetTextBounds(std::string_view least, std::string_view greatest, ColumnSummary& summary) {
  summary.has_bounds = true;
  summary.minimum = std::string(least.substr(0, kBoundBytes));
  summary.maximum = UpperBound(greatest);
}

ColumnSummary WriteColumn(Column column, const ColumnOptions& options, ContainerWriter& writer) {
  return ColumnWriter(std::move(column), options, {}, writer).Write();
}

}  // namespace fulmar::format
