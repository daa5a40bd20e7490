#include "table/tables.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "base/error.h"
#include "catalog/conflicts.h"
#include "catalog/tablet_files.h"
#include "table/committer.h"
#include "table/flusher.h"
#include "table/read_only.h"
#include "table/replica/ends.h"

namespace fulmar::table {
namespace {

using catalog::Change;
using catalog::TableSnapshot;
using catalog::TabletPosition;

constexpr size_t kLargestBuffers = size_t{256} << 20;
constexpr size_t kLargestCompaction = size_t{1} << 30;
constexpr size_t kLeastTabletMemory = size_t{512} << 10;

// The rows that have died since they were rewritten, at their new addresses.
std::vector<catalog::RowsDeleted> LateDeaths(const TableSnapshot& rewritten, std::span<const TabletPosition> sources,
                                             const TableSnapshot& latest, const RowMoves& moves) {
  DeletionBuilder deaths(moves.Table());
  const auto follow = [&](TabletPosition tablet, const catalog::RowSet& known) {
    const catalog::RowAddress origin = latest.Origin(tablet);
    const auto visit = [&](size_t row) {
      const auto moved = moves.Follow({origin.tablet, origin.row + row});
      if (moved && moved->tablet != catalog::kBuffer) deaths.Add(*moved);
    };
    latest.Dead(tablet).ForEach(visit, known);
  };
  if (!sources.empty() && rewritten.Segment(sources.front()) != nullptr) {
    // Segments may have been joined meanwhile.
    for (auto segment = static_cast<TabletPosition>(latest.StoredTabletCount()); segment < latest.TabletCount();
         ++segment)
      follow(segment, {});
    return std::move(deaths).Build();
  }
  for (const TabletPosition source : sources) {
    const std::optional<catalog::RowPlace> place = latest.Locate(rewritten.Origin(source));
    if (!place) throw Error(sqlstate::kConflict, "another compaction has replaced a tablet");
    follow(place->tablet, rewritten.Dead(source));
  }
  return std::move(deaths).Build();
}

}  // namespace

size_t Tables::MemoryShare(size_t database_bytes) { return database_bytes / 5; }

size_t Tables::MostBufferBytes() const { return std::min(memory_bytes_ / 4, kLargestBuffers); }

size_t Tables::CompactionBytes() const { return std::min(memory_bytes_ / 4, kLargestCompaction); }

Tables::Tables(const std::filesystem::path& folder, size_t memory_bytes, Sharing* sharing)
    : memory_bytes_(memory_bytes),
      sharing_(sharing),
      committer_(std::make_unique<Committer>(folder, MostBufferBytes(), sharing)),
      catalog_(committer_->Catalog()),
      replication_(std::make_shared<replica::Ends>(folder, *this, *committer_)) {
  // A flush takes about as much again as the buffer that it writes.
  catalog_->Files().AllowResidentBytes(memory_bytes - 2 * MostBufferBytes() - CompactionBytes());
}

Tables::~Tables() = default;

void Tables::StartFlushing(Partitioner partition) {
  partition_ = std::move(partition);
  flusher_ = std::make_unique<Flusher>(*this, *committer_);
}

void Tables::StopFlushing() { flusher_.reset(); }

std::shared_ptr<const catalog::Snapshot> Tables::Fresh() const {
  if (!IsFresh()) sharing_->AwaitFresh();
  return Latest();
}

bool Tables::IsFresh() const { return sharing_ == nullptr || sharing_->IsFresh(); }

bool Tables::IsWriter() const { return sharing_ == nullptr || sharing_->WriterTerm(); }

std::string Tables::ReadMark(catalog::TableId table, const std::string& name) const {
  return committer_->ReadMark(table, name);
}

void Tables::Flush(catalog::TableId table) {
  const std::scoped_lock lock(flush_mutex_);
  while (std::ranges::count(committer_->UnflushedTables().Tables(), table, &Unflushed::Table::id) > 0) {
    catalog::Transaction transaction(*catalog_);
    const auto snapshot = transaction.Current();
    const catalog::Snapshot::Table rows = snapshot->FindTable(table);
    if (!rows) return;
    std::vector<TabletPosition> segments(rows->TabletCount() - rows->StoredTabletCount());
    std::iota(segments.begin(), segments.end(), rows->StoredTabletCount());
    try {
      Move(transaction, *rows, segments, [] {}, catalog::BufferFlushed{table, rows->BufferEnd(), snapshot->Sequence()});
      ++flushes_;
      return;
    } catch (const Error& error) {
      // The table was altered or dropped meanwhile.
      if (error.State() == sqlstate::kConflict) continue;
      ++failed_flushes_;
      throw;
    }
  }
}

void Tables::Compact(const TableSnapshot& table, std::span<const TabletPosition> sources, const Pace& pace) {
  catalog::Transaction transaction(*catalog_);
  catalog::CheckAcceptsRows(table.Definition(), transaction.Current()->FindTable(table.Definition().id).get());
  Move(transaction, table, sources, pace, std::nullopt);
  ++compactions_;
}

RewriteTools Tables::ToolsFor(catalog::Transaction& transaction, catalog::TableId table) const {
  return {.partition = partition_,
          .store =
              [&transaction, table](format::EncodedTablet tablet, Partition partition) {
                return transaction.StoreTablet(table, std::move(tablet), std::move(partition));
              },
          .tablet_memory = std::max(CompactionBytes() / kTabletsInCompaction, kLeastTabletMemory)};
}

void Tables::Move(catalog::Transaction& transaction, const TableSnapshot& table,
                  std::span<const TabletPosition> sources, const Pace& pace,
                  std::optional<catalog::BufferFlushed> flush) {
  const catalog::TableId id = table.Definition().id;
  RewriteTools tools = ToolsFor(transaction, id);
  tools.pace = pace;
  Rewritten rewritten = Rewrite(table, sources, tools);
  std::vector<Change> changes;
  for (const catalog::TabletRecord& tablet : rewritten.tablets) {
    // Or else the first lookups and writes would wait for this.
    if (IsWriter()) transaction.StoredFile(tablet).Prepare(table.Definition());
    pace();
    changes.emplace_back(catalog::TabletAdded{id, tablet});
  }
  RowMoves moves(table, sources, std::move(rewritten));
  const auto complete = [&](const catalog::Snapshot& before, const MoveHistory& /*history*/) {
    const catalog::Snapshot::Table latest = before.FindTable(id);
    catalog::CheckAcceptsRows(table.Definition(), latest.get());
    if (flush && latest->BufferStart() != table.BufferStart()) {
      throw Error(sqlstate::kConflict, "another server or the replicator has replaced the buffer");
    }
    std::ranges::move(LateDeaths(table, sources, *latest, moves), std::back_inserter(changes));
    if (!flush) {
      RequireWritable(latest->Definition());
      for (const TabletPosition source : sources)
        changes.emplace_back(catalog::TabletRemoved{id, table.Origin(source).tablet});
      return std::move(changes);
    }
    committer_->UnflushedTables().AddFlush(*latest, *flush, changes);
    return std::move(changes);
  };
  committer_->CommitToCatalog(transaction, complete, &moves);
}

void Tables::VerifyLog() const { committer_->VerifyLog(); }

WriteCounts Tables::Counts() const {
  WriteCounts counts = committer_->Counts();
  counts.flushes = flushes_;
  counts.failed_flushes = failed_flushes_;
  counts.compactions = compactions_;
  return counts;
}

}  // namespace fulmar::table
