#include "table/replica/image.h"

#include <map>
#include <ranges>
#include <set>

#include "base/wall_clock.h"
#include "catalog/change_codec.h"
#include "catalog/sqlite_metadata_store.h"
#include "catalog/tablet_name.h"
#include "format/tablet_reader.h"
#include "store/data_folder.h"
#include "table/committer.h"
#include "table/replica/difference.h"
#include "table/replica/objects.h"
#include "table/write_log.h"

namespace fulmar::table::replica {
namespace {

using catalog::Change;
using catalog::CommitNumber;

constexpr CommitNumber kFirstCommit = 1;

// A snapshot, and the marks that its tables had with it.
struct Moment {
  void Set(catalog::Mark mark) {
    const std::string name = mark.name;
    marks[mark.table].insert_or_assign(name, std::move(mark));
  }

  std::shared_ptr<const catalog::Snapshot> snapshot;
  std::map<catalog::TableId, std::map<std::string, catalog::Mark>> marks;
};

void AddCommittedMarks(const catalog::Catalog& catalog, CommitNumber after, Moment& moment) {
  for (; after < moment.snapshot->Number(); ++after) {
    std::vector<catalog::Commit> next = catalog.ReadLog(after, 1);
    if (next.empty() || next.front().number != after + 1) {
      throw Error(sqlstate::kConflict, "the catalog changed too fast for a backup; try again");
    }
    for (Change& change : next.front().changes) {
      if (auto* mark = std::get_if<catalog::Mark>(&change)) moment.Set(std::move(*mark));
    }
  }
}

// Marks are not in snapshots, and there may be too many to read while writers wait. So the stored ones are read first,
// and then brought up to the snapshot.
Moment TakeMoment(Tables& tables) {
  Moment moment;
  const auto earlier = tables.Latest();
  for (const catalog::Snapshot::Table& table : earlier->Tables()) {
    tables.Catalog().Metadata().VisitMarks(table->Definition().id, std::bind_front(&Moment::Set, &moment));
  }
  Committer& committer = tables.Commits();
  // An empty turn applies all that the other servers have committed, which may include marks that were just read.
  if (tables.Shared() != nullptr) committer.Mirror([](catalog::Transaction& /*transaction*/) { return Mirrored(); });
  std::vector<catalog::Mark> unflushed;
  committer.RunOnOwnThread([&] {
    moment.snapshot = tables.Latest();
    for (const Unflushed::Table& table : committer.UnflushedTables().Tables()) {
      std::ranges::move(committer.UnflushedTables().Marks(table.id), std::back_inserter(unflushed));
    }
  });
  AddCommittedMarks(tables.Catalog(), earlier->Number(), moment);
  for (catalog::Mark& mark : unflushed) moment.Set(std::move(mark));
  return moment;
}

template <typename Kind>
Kind Decode(std::string_view bytes) {
  std::optional<Kind> decoded = catalog::DecodeChangeAs<Kind>(bytes);
  if (!decoded) throw Error(sqlstate::kCorruptData, "the backup holds a damaged record");
  return std::move(*decoded);
}

// Adds to `commit` all that the catalog can hold of a table, and its buffered rows to `record`.
void AddTable(const Image::Table& table, catalog::Commit& commit, std::string& record) {
  auto definition = Decode<catalog::TableDefinition>(table.definition);
  const catalog::TableId id = definition.id;
  definition.lineage = {};
  commit.changes.emplace_back(std::move(definition));
  for (const std::string& stored : table.tablets) {
    catalog::TabletRecord tablet = Decode<catalog::TabletAdded>(stored).tablet;
    if (!tablet.external) tablet.file = RestoredName({catalog::OriginOfTablet(tablet.file)});
    commit.changes.emplace_back(catalog::TabletAdded{id, std::move(tablet)});
  }
  commit.changes.emplace_back(catalog::BufferFlushed{id, table.buffer_start});

  TableEdit edit = std::move(DecodeRecord(table.edit).edits.at(0));
  for (catalog::RowsDeleted& dead : edit.deleted) {
    dead.table = id;
    if (dead.origin.tablet == catalog::kBuffer) dead.origin.row = table.buffer_start;
    commit.changes.emplace_back(std::move(dead));
  }
  for (catalog::Mark& mark : edit.marks) {
    mark.table = id;
    // These two are places in logs that the new database has no part in.
    if (mark.name != kAcceptedMark && mark.name != kPositionMark) commit.changes.emplace_back(std::move(mark));
  }
  if (edit.rows.empty()) return;
  AddEdit({.table = id,
           .first_row = table.buffer_start,
           .column_ids = std::move(edit.column_ids),
           .rows = std::move(edit.rows)},
          record);
}

}  // namespace

Image TakeImage(Tables& tables, std::vector<std::shared_ptr<catalog::TabletFile>>& held) {
  Moment moment = TakeMoment(tables);
  Image image{NowMicroseconds(), catalog::kCatalogVersion, tables.Catalog().Begin()->NewId()};
  std::set<std::string> origins;
  VisitObjects(*moment.snapshot, [&](const Object& object) {
    std::string definition = catalog::EncodeChange(object.Definition());
    if (object.AsTable() == nullptr) return image.schemas_and_views.push_back(std::move(definition));

    const catalog::TableSnapshot& table = *moment.snapshot->TableOf(object.Id());
    const auto marks = moment.marks[object.Id()] | std::views::values;
    Delta whole;
    std::vector<std::shared_ptr<catalog::TabletFile>> files;
    Compare(Base(), Base(table, 0, Base()), table, {marks.begin(), marks.end()}, tables.Catalog(), whole, files);
    Image::Table& added = image.tables.emplace_back(Image::Table{
        .definition = std::move(definition), .buffer_start = table.BufferStart(), .edit = std::move(whole.edit)});
    for (auto file = files.begin(); Delta::Tablet& tablet : whole.added) {
      added.tablets.push_back(std::move(tablet.record));
      if (tablet.origin.empty()) continue;
      if (origins.insert(tablet.origin).second) {
        image.files.push_back({tablet.origin, tablet.bytes, static_cast<uint32_t>(tablet.fingerprint)});
        held.push_back(*file);
      }
      ++file;
    }
  });
  return image;
}

void CheckImageFile(const Image::File& file, const std::string& location, const SharedBytes& bytes) {
  format::TabletReader(location, bytes).CheckPages();
  if (bytes.view.size() != file.bytes || catalog::Fingerprint(bytes.view) != file.fingerprint) {
    throw Error(sqlstate::kCorruptData, "{} is not the tablet that was committed under that name", location);
  }
}

// It keeps its origin, since it has the same bytes.
std::string RestoredName(const Image::File& file) { return catalog::ReplicaTabletName(kFirstCommit, file.origin); }

void WriteImage(const Image& image, const std::filesystem::path& folder) {
  catalog::Commit commit{kFirstCommit, NowMicroseconds()};
  for (const std::string& stored : image.schemas_and_views) {
    const Object object = Object::Decode(stored);
    commit.changes.push_back(object.With(object.Id(), {}).Definition());
  }
  const std::string empty_record = StartRecord(kFirstCommit);
  std::string record = empty_record;
  for (const Image::Table& table : image.tables) AddTable(table, commit, record);
  // A grant may still name an object that has been dropped, so no id may be used again.
  commit.changes.emplace_back(catalog::ObjectDropped{image.unused_id});

  if (record != empty_record) {
    WriteLog log(folder / store::kLogFolder, commit.log_start, commit.log_end, nullptr);
    log.Append(record);
    commit.log_end = log.Last();
  }
  catalog::SqliteMetadataStore(folder / store::kCatalogFile).Append(commit);
}

}  // namespace fulmar::table::replica
