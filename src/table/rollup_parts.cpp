#include "table/rollup_parts.h"

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>
#include <set>

#include "catalog/buffer_segment.h"
#include "catalog/stored_tablets.h"
#include "catalog/table_editor.h"

namespace fulmar::table {
namespace {

using catalog::TableSnapshot;
using catalog::TabletPosition;

constexpr size_t kFewestToMerge = 8;
constexpr size_t kMostSources = 256;
constexpr uint64_t kMostSourceBytes = uint64_t{4} << 20;

// How much of a merged part's room they take, from 0 to 1.
double Fullness(std::span<const RollupParts::Part> sources) {
  uint64_t bytes = 0;
  for (const RollupParts::Part& source : sources) bytes += source->record.summary.file_bytes;
  return std::max(static_cast<double>(sources.size()) / kMostSources, static_cast<double>(bytes) / kMostSourceBytes);
}

// Equal counts are not enough: a transaction may have deleted other rows than the commits that followed its start.
bool AreEqual(const catalog::RowSet& one, const catalog::RowSet& other) {
  return one.Count() == other.Count() && (one.Count() == 0 || one.Without(other).Count() == 0);
}

}  // namespace

std::optional<TabletPosition> FindWholeSegment(const TableSnapshot& table, uint64_t serial) {
  for (auto tablet = static_cast<TabletPosition>(table.StoredTabletCount()); tablet < table.TabletCount(); ++tablet) {
    if (table.Segment(tablet)->Serial() == serial && table.Dead(tablet).Count() == 0) return tablet;
  }
  return std::nullopt;
}

// Says which parts are read for one snapshot. It looks at a merged part's sources only once, and only if it is asked.
class RollupParts::Validity {
 public:
  Validity(const RollupParts& parts, const TableSnapshot& table) : parts_(parts), table_(table) {}

  bool IsReadAt(TabletPosition position) {
    const catalog::RowAddress origin = parts_.groups_.Origin(position);
    if (origin.tablet != catalog::kBuffer) return IsRead(origin.tablet);
    // A part with no groups begins where the next does, and so ends too soon.
    const auto part = std::ranges::upper_bound(parts_.segments_, origin.row, {}, &SegmentPart::end);
    return FindWholeSegment(table_, part->serial).has_value();
  }

  bool IsRead(catalog::TabletId id) {
    if (const RollupPart* merged = parts_.MergedFrom(id); merged != nullptr && IsValidMerge(*merged)) return false;
    const RollupPart& part = **parts_.parts_.Find(id);
    return part.sources.empty() ? IsValid(part, table_) : IsValidMerge(part);
  }

  bool IsValidMerge(const RollupPart& merged) {
    const std::scoped_lock lock(mutex_);
    const auto [known, is_new] = known_.try_emplace(&merged);
    if (is_new) known->second = IsValid(merged, table_);
    return known->second;
  }

 private:
  const RollupParts& parts_;
  const TableSnapshot& table_;
  std::mutex mutex_;
  std::map<const RollupPart*, bool> known_;
};

const RollupPart* RollupParts::MergedFrom(catalog::TabletId source) const {
  const auto found = merges_->find(source);
  return found != merges_->end() ? found->second.get() : nullptr;
}

bool RollupParts::IsValid(const RollupPart& part, const TableSnapshot& table) {
  if (!part.sources.empty()) {
    const bool has_no_dead = table.DeadRows() == 0;
    if (has_no_dead && part.valid_for.load().lock() == table.Stored()) return true;
    if (!std::ranges::all_of(part.sources, [&](const Part& source) { return IsValid(*source, table); })) return false;
    if (has_no_dead) part.valid_for = table.Stored();
    return true;
  }
  const std::optional<TabletPosition> tablet = table.Stored()->Find(part.record.id);
  return tablet && AreEqual(part.dead, table.Dead(*tablet));
}

RollupParts::Part RollupParts::Find(catalog::TabletId tablet) const {
  const Part* found = parts_.Find(tablet);
  return found != nullptr ? *found : nullptr;
}

bool RollupParts::Covers(const TableSnapshot& table, TabletPosition tablet) const {
  if (const catalog::BufferSegment* segment = table.Segment(tablet)) {
    return table.Dead(tablet).Count() == 0 &&
           std::ranges::count(segments_, segment->Serial(), &SegmentPart::serial) > 0;
  }
  const Part* found = parts_.Find(table.Origin(tablet).tablet);
  return found != nullptr && AreEqual((*found)->dead, table.Dead(tablet));
}

bool RollupParts::CoversAll(const TableSnapshot& table) const {
  return table.TabletCount() == table.StoredTabletCount() && CoversStored(table);
}

bool RollupParts::CoversStored(const TableSnapshot& table) const {
  if (table.DeadRows() > 0) return false;
  if (all_covered_->load().lock() == table.Stored()) return true;
  // The newest are the likeliest to lack a part.
  for (auto tablet = static_cast<TabletPosition>(table.StoredTabletCount()); tablet-- > 0;) {
    if (!Covers(table, tablet)) return false;
  }
  *all_covered_ = table.Stored();
  return true;
}

RollupParts::Coverage RollupParts::CoverageOf(const TableSnapshot& table) const {
  Coverage coverage;
  for (TabletPosition tablet = 0; tablet < table.TabletCount(); ++tablet) {
    if (!Covers(table, tablet)) continue;
    coverage.tablets += tablet < table.StoredTabletCount() ? 1 : 0;
    coverage.rows += table.TabletRows(tablet) - table.Dead(tablet).Count();
  }
  Validity validity(*this, table);
  for (TabletPosition part = 0; part < groups_.TabletCount(); ++part) {
    if (validity.IsReadAt(part)) coverage.groups += groups_.TabletRows(part);
  }
  coverage.bytes = groups_.FileBytes();
  return coverage;
}

catalog::Snapshot::Table RollupParts::Select(Portion portion, const catalog::Snapshot::Table& table) const {
  if (portion != Portion::kGroups) {
    const size_t known_covered = CoversStored(*table) ? table->StoredTabletCount() : 0;
    return std::make_shared<const TableSnapshot>(
        table->Only([self = shared_from_this(), table, portion, known_covered](TabletPosition tablet) {
          return (tablet < known_covered || self->Covers(*table, tablet)) == (portion == Portion::kCovered);
        }));
  }
  return std::make_shared<const TableSnapshot>(
      groups_.Only([self = shared_from_this(), table, validity = std::make_shared<Validity>(*this, *table)](
                       TabletPosition part) { return validity->IsReadAt(part); }));
}

// A merged part that is under half full is merged again with those that have come since.
std::vector<std::vector<RollupParts::Part>> RollupParts::WorthMerging(const TableSnapshot& table) const {
  Validity validity(*this, table);
  std::set<const RollupPart*> settled;
  const std::vector<Part> all = All();
  for (const Part& part : all) {
    if (Fullness(part->sources) >= 0.5 && validity.IsValidMerge(*part)) settled.insert(part.get());
  }
  std::vector<std::vector<Part>> lists(1);
  for (const Part& part : all) {
    const bool is_small = part->file && part->record.summary.file_bytes <= kMostSourceBytes / kFewestToMerge;
    if (!is_small || !part->sources.empty() || !IsValid(*part, table) ||
        settled.contains(MergedFrom(part->record.id))) {
      continue;
    }
    if (Fullness(lists.back()) >= 1) lists.emplace_back();
    lists.back().push_back(part);
  }
  std::erase_if(lists, [&](const std::vector<Part>& list) {
    const auto is_read = [&](const Part& part) { return validity.IsRead(part->record.id); };
    return static_cast<size_t>(std::ranges::count_if(list, is_read)) < kFewestToMerge;
  });
  return lists;
}

std::shared_ptr<const RollupParts> RollupParts::Changed(std::span<const Part> removed,
                                                        std::span<const Part> added) const {
  std::set<const RollupPart*> gone;
  for (const Part& part : removed) gone.insert({part.get(), MergedFrom(part->record.id)});
  for (const Part& part : added) {
    for (const Part& source : part->sources) gone.insert(MergedFrom(source->record.id));
  }
  gone.erase(nullptr);

  auto next = std::make_shared<RollupParts>(*this);
  next->all_covered_ = std::make_shared<KnownTablets>();
  std::shared_ptr<Merges> merges;
  const auto own_merges = [&]() -> Merges& {
    if (!merges) next->merges_ = merges = std::make_shared<Merges>(*merges_);
    return *merges;
  };
  std::vector<catalog::TabletId> old_tablets;
  for (const RollupPart* part : gone) {
    next->parts_.Remove(part->record.id);
    if (part->file) old_tablets.push_back(part->record.id);
    for (const Part& source : part->sources) own_merges().erase(source->record.id);
  }
  std::vector<catalog::NewTablet> new_tablets;
  for (const Part& part : added) {
    next->parts_.Put(part);
    if (part->file) new_tablets.push_back({&part->record, part->file});
    for (const Part& source : part->sources) own_merges().emplace(source->record.id, part);
  }
  if (!old_tablets.empty()) next->groups_ = next->groups_.WithoutTablets(old_tablets);
  if (!new_tablets.empty()) next->groups_ = next->groups_.Appended(new_tablets);
  return next;
}

std::shared_ptr<const RollupParts> RollupParts::WithSegment(const catalog::BufferSegment& segment,
                                                            std::vector<format::Column> groups) const {
  auto next = std::make_shared<RollupParts>(*this);
  next->groups_ = catalog::TableEditor(groups_).Finish(std::move(groups),
                                                       /*first_joinable=*/std::numeric_limits<uint64_t>::max());
  next->segments_.push_back({segment.Serial(), groups_.BufferEnd(), next->groups_.BufferEnd()});
  return next;
}

std::shared_ptr<const RollupParts> RollupParts::WithoutOtherSegments(const TableSnapshot& table) const {
  const auto is_other = [&](const SegmentPart& part) { return !FindWholeSegment(table, part.serial); };
  if (std::ranges::none_of(segments_, is_other)) return shared_from_this();
  auto next = std::make_shared<RollupParts>(*this);
  for (const SegmentPart& part : segments_) {
    if (is_other(part)) next->groups_ = next->groups_.WithoutBuffered(part.begin, part.end);
  }
  std::erase_if(next->segments_, is_other);
  return next;
}

}  // namespace fulmar::table
