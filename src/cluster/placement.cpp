#include "cluster/placement.h"

#include "catalog/buffer_segment.h"
#include "catalog/stored_tablets.h"
#include "catalog/table_editor.h"
#include "catalog/tablet_files.h"
#include "format/hash.h"

namespace fulmar::cluster {
namespace {

using catalog::TableSnapshot;
using catalog::TabletPosition;

bool IsBucket(std::string_view expression) {
  const size_t before_number = expression.find_last_not_of("0123456789)");
  return before_number != std::string_view::npos && expression.substr(0, before_number + 1).ends_with(" % ");
}

bool Has(const Share& share, Placement::Owners owners) {
  return owners.primary == share.primary && share.secondary.value_or(owners.secondary) == owners.secondary;
}

// The table, with the buffered rows of other shares dead.
TableSnapshot WithOwnPartitions(const TableSnapshot& table, const Share& share, const table::Partitioner& partition) {
  const Placement placement(share.servers);
  std::vector<catalog::RowPlace> others;
  for (auto position = static_cast<TabletPosition>(table.StoredTabletCount()); position < table.TabletCount();
       ++position) {
    const catalog::BufferSegment& segment = *table.Segment(position);
    const format::Column values = partition(segment.SharedDefinition(), segment.Columns()).at(*share.level);
    for (uint32_t row = 0; row < values.Rows(); ++row) {
      const uint64_t key = PlacementKey(values.IsNull(row) ? std::nullopt : std::optional(values.KeyAt(row)));
      if (!Has(share, placement.Of(key)) && !table.Dead(position).Contains(row)) others.push_back({position, row});
    }
  }
  catalog::TableEditor editor(table);
  editor.Kill(others);
  return std::move(editor).Finish();
}

}  // namespace

Placement::Placement(const std::vector<std::string>& names) {
  for (const std::string& name : names) seeds_.push_back(format::HashBytes(name));
}

std::vector<std::string> Placement::NamesOf(const std::vector<Member>& servers) {
  std::vector<std::string> names(servers.size());
  std::ranges::transform(servers, names.begin(), &Member::name);
  return names;
}

Placement::Owners Placement::Of(uint64_t key) const {
  const auto score = [&](uint32_t server) { return format::HashInteger(static_cast<int64_t>(key ^ seeds_[server])); };
  Owners owners;
  for (uint32_t server = 1; server < seeds_.size(); ++server) {
    if (score(server) > score(owners.primary)) {
      owners = {server, owners.primary};
    } else if (owners.secondary == owners.primary || score(server) > score(owners.secondary)) {
      owners.secondary = server;
    }
  }
  return owners;
}

std::optional<uint32_t> BucketLevel(const catalog::TableDefinition& table) {
  const auto found = std::ranges::find_if(table.partition_by, IsBucket);
  return found == table.partition_by.end() ? std::nullopt : std::optional<uint32_t>(found - table.partition_by.begin());
}

uint64_t PlacementKey(const std::optional<format::Key>& partition) {
  return partition ? format::HashKey(*partition) : 0;
}

uint64_t PlacementKey(const TableSnapshot& table, TabletPosition tablet, std::optional<uint32_t> level) {
  if (!level) return format::HashBytes(table.Stored()->At(tablet).file->Name());
  const catalog::Zone zone = table.Stored()->PartitionZone(tablet, *level);
  return PlacementKey(zone.has_values ? std::optional(catalog::OwnedKey(zone.minimum)) : std::nullopt);
}

Placement::Owners OwnersOfBuffer(const Placement& placement, const TableSnapshot& table) {
  return placement.Of(format::HashInteger(static_cast<int64_t>(table.Definition().id)));
}

TableSnapshot Restricted(const TableSnapshot& table, const Share& share, const table::Partitioner& partition) {
  const auto whole =
      std::make_shared<const TableSnapshot>(share.level ? WithOwnPartitions(table, share, partition) : table);
  return whole->Only([whole, share, placement = Placement(share.servers)](TabletPosition tablet) {
    if (tablet >= whole->StoredTabletCount()) return share.level || Has(share, OwnersOfBuffer(placement, *whole));
    Placement::Owners owners = placement.Of(PlacementKey(*whole, tablet, share.level));
    if (std::ranges::binary_search(share.swapped, whole->Origin(tablet).tablet))
      std::swap(owners.primary, owners.secondary);
    return Has(share, owners);
  });
}

}  // namespace fulmar::cluster
