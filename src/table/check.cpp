#include "table/check.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "base/error.h"
#include "catalog/metadata_store.h"
#include "catalog/row_finder.h"
#include "catalog/stored_tablets.h"
#include "catalog/tablet_files.h"
#include "catalog/tablet_name.h"
#include "catalog/zone.h"
#include "format/decode_rows.h"
#include "format/tablet_reader.h"
#include "store/data_folder.h"
#include "table/tables.h"

namespace fulmar::table {
namespace {

using catalog::TableSnapshot;
using catalog::TabletPosition;
using format::Column;
using store::kCatalogFile;
using store::kLogFolder;

constexpr size_t kRowsAtOnce = 16 * format::kBlockRows;

template <typename... Arguments>
void Require(bool holds, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (!holds) throw Error(sqlstate::kCorruptData, format, std::forward<Arguments>(arguments)...);
}

// Calls visit(rows) with the numbers from 0 up to `count`, some at a time.
template <typename Visit>
void ForEachBatch(size_t count, Visit visit) {
  std::vector<uint32_t> rows;
  for (size_t first = 0; first < count; first += kRowsAtOnce) {
    rows.resize(std::min(kRowsAtOnce, count - first));
    std::iota(rows.begin(), rows.end(), static_cast<uint32_t>(first));
    visit(rows);
  }
}

bool IsWithinBounds(const Column& values, size_t row, const format::ColumnSummary& summary) {
  if (values.kind == format::Kind::kBytes) {
    return values.Bytes(row) >= std::get<std::string>(summary.minimum) &&
           values.Bytes(row) <= std::get<std::string>(summary.maximum);
  }
  return values.NumberKey(row) >= std::get<int64_t>(summary.minimum) &&
         values.NumberKey(row) <= std::get<int64_t>(summary.maximum);
}

// Queries skip tablets by their summaries, so a wrong one loses rows.
void CheckColumn(const format::ColumnReader& reader, const catalog::ColumnDefinition& column,
                 const format::ColumnSummary& summary) {
  uint64_t nulls = 0;
  bool is_within_bounds = true;
  ForEachBatch(reader.Rows(), [&](std::span<const uint32_t> rows) {
    Column values = column.backfill.EmptyCopy();
    DecodeRows(reader, rows, values);
    nulls += std::ranges::count(values.nulls, 1);
    for (size_t row = 0; summary.has_bounds && row < rows.size(); ++row) {
      is_within_bounds &= values.IsNull(row) || IsWithinBounds(values, row, summary);
    }
  });
  Require(nulls == summary.null_count, "column \"{}\" has {} NULLs, and the catalog says {}", column.name, nulls,
          summary.null_count);
  Require(is_within_bounds, "column \"{}\" has a value outside the bounds that the catalog gives", column.name);
}

void CheckDeadRows(const TableSnapshot& table, TabletPosition tablet) {
  const size_t end = table.Dead(tablet).End();
  Require(end <= table.TabletRows(tablet), "row {} is marked as deleted, but it has only {} rows", end,
          table.TabletRows(tablet));
}

// Looking up the key of a live row must lead back to that row.
void CheckKeys(const TableSnapshot& table, TabletPosition tablet) {
  const auto reader = table.Open(tablet);
  const catalog::RowSet& dead = table.Dead(tablet);
  uint64_t duplicates = 0;
  uint64_t unreachable = 0;
  ForEachBatch(reader->Rows(), [&](std::vector<uint32_t>& rows) {
    std::erase_if(rows, [&](uint32_t row) { return dead.Contains(row); });
    const auto found = catalog::FindKeysOf(table, *reader, rows);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (found[i] != catalog::RowPlace{tablet, rows[i]}) ++(found[i] ? duplicates : unreachable);
    }
  });
  Require(duplicates == 0, "{} of its live rows have the primary key of another live row", duplicates);
  Require(unreachable == 0, "{} of its live rows can't be found by their primary key", unreachable);
}

class Checker {
 public:
  Checker(Tables& tables, const Pace& pace) : tables_(tables), store_(tables.Catalog().Files().Store()), pace_(pace) {}

  std::vector<Problem> Run() && {
    Try("", kCatalogFile, [&] { tables_.Catalog().Metadata().Verify(); });
    Try("", kLogFolder, [&] { tables_.VerifyLog(); });
    Try("", catalog::kTabletFolder, [&] { FindStrayFiles(); });
    std::vector<catalog::TableId> ids;
    for (const auto snapshot = tables_.Latest(); const auto& table : snapshot->Tables()) {
      ids.push_back(table->Definition().id);
    }
    for (const catalog::TableId id : ids) CheckTable(id);
    return std::move(problems_);
  }

 private:
  template <typename Check>
  void Try(const std::string& table, const std::string& file, Check check) {
    pace_();
    try {
      check();
    } catch (const Error& error) {
      problems_.push_back({table, file, error.what()});
    }
  }

  // A file with a tablet's name that no table has is being written, or is still being read, and goes by itself.
  void FindStrayFiles() {
    std::vector<std::string> names = store_.List(catalog::kTabletFolder);
    std::erase_if(names, catalog::IsUnfinishedCopy);
    std::ranges::sort(names);
    const catalog::CommitNumber last_commit = tables_.Fresh()->Number();
    for (std::string& name : names) {
      const std::optional<catalog::CommitNumber> seen = catalog::CommitSeenBy(name);
      if (!seen) {
        problems_.push_back({"", std::move(name), "it is a stray file: no tablet has such a name"});
      } else if (*seen > last_commit) {
        problems_.push_back(
            {"", std::move(name), "it is a stray file: it was written after the catalog's last commit"});
      }
    }
  }

  void CheckTable(catalog::TableId id) {
    const auto snapshot = tables_.Latest();
    const auto table = snapshot->FindTable(id);
    // The SQL layer checks an external table, since it has the readers.
    if (!table || table->Definition().IsExternal()) return;
    const std::string name = table->Definition().schema + "." + table->Definition().name;
    const size_t problems_before = problems_.size();
    std::unordered_map<catalog::TabletId, catalog::TabletRecord> records;
    Try(name, kCatalogFile, [&] {
      tables_.Catalog().Metadata().VisitTablets(
          id, snapshot->Number(), [&](catalog::TabletRecord record) { records[record.id] = std::move(record); });
      Require(records.size() == table->StoredTabletCount(), "it lists {} tablets, and the table has {}", records.size(),
              table->StoredTabletCount());
    });

    uint64_t live_rows = 0;
    for (TabletPosition tablet = 0; tablet < table->TabletCount(); ++tablet) {
      live_rows += table->TabletRows(tablet) - table->Dead(tablet).Count();
      Try(name, FileOf(*table, tablet), [&] {
        CheckDeadRows(*table, tablet);
        if (table->Segment(tablet) != nullptr) return;
        const auto record = records.find(table->Stored()->At(tablet).id);
        Require(record != records.end(), "the catalog has no record of it");
        CheckTablet(store_.ReadOriginal(record->second.file), table->Definition(), record->second);
      });
    }
    Try(name, kCatalogFile,
        [&] { Require(live_rows == table->Rows(), "the table counts {} rows, and has {}", table->Rows(), live_rows); });

    // Lookups would only run into the damage that has been found.
    if (table->Definition().primary_key.empty() || problems_.size() > problems_before) return;
    for (TabletPosition tablet = 0; tablet < table->TabletCount(); ++tablet) {
      Try(name, FileOf(*table, tablet), [&] { CheckKeys(*table, tablet); });
    }
  }

  static std::string FileOf(const TableSnapshot& table, TabletPosition tablet) {
    return table.Segment(tablet) != nullptr ? kLogFolder : table.Stored()->At(tablet).file->Name();
  }

  Tables& tables_;
  const store::Store& store_;
  const Pace& pace_;
  std::vector<Problem> problems_;
};

}  // namespace

void CheckTablet(const SharedBytes& bytes, const catalog::TableDefinition& table, const catalog::TabletRecord& record) {
  Require(bytes.view.size() == record.summary.file_bytes, "it has {} bytes, and the catalog says {}", bytes.view.size(),
          record.summary.file_bytes);
  const format::TabletReader reader(record.file, bytes);
  reader.CheckPages();
  Require(catalog::Fingerprint(bytes.view) == record.fingerprint,
          "it is not the tablet that was committed under this name");
  Require(reader.Rows() == record.summary.rows, "it has {} rows, and the catalog says {}", reader.Rows(),
          record.summary.rows);
  for (const catalog::ColumnDefinition& column : table.columns) {
    const format::ColumnSummary* summary = catalog::FindSummary(record.summary, column.id);
    if (summary != nullptr) CheckColumn(reader.Column(column.id, column.backfill), column, *summary);
  }
}

std::vector<Problem> CheckTables(Tables& tables, const Pace& pace) { return Checker(tables, pace).Run(); }

}  // namespace fulmar::table
