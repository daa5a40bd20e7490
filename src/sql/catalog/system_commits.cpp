#include "sql/catalog/system_commits.h"

#include <fmt/format.h>

#include <unordered_map>
#include <utility>

#include "sql/access/principal.h"

namespace fulmar::sql {
namespace {

using duckdb::LogicalType;

// Puts commits into words. It must see them in order, since a change gives only the id of what it is about.
class CommitDescriber {
 public:
  explicit CommitDescriber(const catalog::Snapshot& latest) : latest_(latest) {}

  std::vector<std::string> Describe(const catalog::Commit& commit) {
    has_seen_all_ |= commit.number == 1;
    verb_for_rows_ = "";
    for (const catalog::Change& change : commit.changes) {
      if (std::holds_alternative<catalog::BufferFlushed>(change)) verb_for_rows_ = "flush";
      const auto* removed = std::get_if<catalog::TabletRemoved>(&change);
      if (removed != nullptr && !removed->is_external) verb_for_rows_ = "compact";
    }
    for (const catalog::Change& change : commit.changes) std::visit([&](const auto& kind) { Add(kind); }, change);
    return std::exchange(lines_, {});
  }

 private:
  void Add(const catalog::SchemaDefinition& schema) { Define(schema.id, "schema " + schema.name); }
  void Add(const catalog::TableDefinition& table) { Define(table.id, NameOf(table)); }
  void Add(const catalog::ViewDefinition& view) {
    Define(view.id,
           view.schema == access::kSchema ? view.sql + " " + view.name : "view " + view.schema + "." + view.name);
  }
  void Add(const catalog::ObjectDropped& drop) { lines_.push_back("drop " + NameOf(drop.id)); }
  void Add(const catalog::TabletAdded& added) { ChangeRows("append to", added.table); }
  void Add(const catalog::TabletRemoved& removed) { ChangeRows("take files from", removed.table); }
  void Add(const catalog::RowsDeleted& deleted) { ChangeRows("delete from", deleted.table); }
  void Add(const auto& change) { ChangeRows("mark", change.table); }

  void Define(catalog::ObjectId id, const std::string& name) {
    const bool is_new = names_.insert_or_assign(id, name).second;
    const char* first_verb = has_seen_all_ ? "create " : "create or alter ";
    lines_.push_back((is_new ? first_verb : "alter ") + name);
  }

  void ChangeRows(std::string_view verb, catalog::TableId table) {
    std::string line = fmt::format("{} {}", verb_for_rows_.empty() ? verb : verb_for_rows_, NameOf(table));
    if (lines_.empty() || lines_.back() != line) lines_.push_back(std::move(line));
  }

  static std::string NameOf(const catalog::TableDefinition& table) {
    return "table " + table.schema + "." + table.name;
  }

  std::string NameOf(catalog::ObjectId id) const {
    if (const auto known = names_.find(id); known != names_.end()) return known->second;
    const catalog::Snapshot::Table table = latest_.FindTable(id);
    return table ? NameOf(table->Definition()) : fmt::format("object {}", id);
  }

  const catalog::Snapshot& latest_;
  // False when the first commits are no longer kept.
  bool has_seen_all_ = false;
  std::unordered_map<catalog::ObjectId, std::string> names_;
  std::vector<std::string> lines_;
  // Set for a commit that only moves rows.
  std::string_view verb_for_rows_;
};

void ListCommits(duckdb::ClientContext& /*context*/, const catalog::Transaction& transaction,
                 const SystemTable::AddRow& add_row) {
  const auto snapshot = transaction.Current();
  CommitDescriber describer(*snapshot);
  transaction.VisitCommits([&](const catalog::Commit& commit) {
    uint64_t tablets = 0;
    uint64_t rows = 0;
    for (const catalog::Change& change : commit.changes) {
      if (const auto* added = std::get_if<catalog::TabletAdded>(&change)) {
        ++tablets;
        rows += added->tablet.summary.rows;
      }
    }
    add_row({Number(commit.number), Instant(commit.time_microseconds), TextList(describer.Describe(commit)),
             Number(tablets), Number(rows)});
  });
}

}  // namespace

SystemTable CommitsTable() {
  return {"commits",
          {{"number", LogicalType::BIGINT},
           {"committed_at", LogicalType::TIMESTAMP_TZ},
           {"changes", LogicalType::LIST(LogicalType::VARCHAR)},
           {"tablets_added", LogicalType::BIGINT},
           {"rows_added", LogicalType::BIGINT}},
          ListCommits};
}

}  // namespace fulmar::sql
