// What a cluster's server adds to /metrics.

#include "base/readings.h"

#include "catalog/stored_tablets.h"
#include "catalog/tablet_files.h"
#include "cluster/node.h"
#include "cluster/parts.h"
#include "table/committer.h"

namespace fulmar::cluster {
namespace {

void AddHits(const std::string& cache, const HitCounts& counts, Readings& out) {
  const auto hits = static_cast<double>(counts.hits);
  const auto misses = static_cast<double>(counts.misses);
  out.Count("cache_hits", "Uses of a cache that found what they wanted", hits, {{"cache", cache}});
  out.Count("cache_misses", "Uses of a cache that did not", misses, {{"cache", cache}});
  if (hits + misses > 0) {
    out.Level("cache_hit_ratio", "The share of hits since the server started", hits / (hits + misses),
              {{"cache", cache}});
  }
}

void AddBlockCache(const store::BlockCache::Counts& counts, Readings& out) {
  AddHits("handles", counts.handles, out);
  AddHits("memory", counts.memory, out);
  AddHits("disk", counts.disk, out);
  out.Level("cache_bytes", "What a cache of blocks holds", counts.memory_bytes, {{"cache", "memory"}});
  out.Level("cache_bytes", "What a cache of blocks holds", counts.disk_bytes, {{"cache", "disk"}});
  out.Count("storage_reads", "Ranges of tablets read from the storage", counts.requests);
  out.Count("storage_read_bytes", "The bytes of those", counts.fetched_bytes);
  out.Count("storage_prefetched_bytes", "Those of them that were read ahead", counts.prefetched_bytes);
}

void AddTables(const table::Tables& tables, Readings& out) {
  AddHits("footers", tables.Catalog().Files().OpenHits(), out);
  uint64_t resident = 0;
  for (const catalog::Snapshot::Table& table : tables.Latest()->Tables()) {
    const size_t count = table->Definition().is_resident ? table->StoredTabletCount() : 0;
    for (catalog::TabletPosition tablet = 0; tablet < count; ++tablet) {
      resident += table->Stored()->At(tablet).file->IsResident() ? 1 : 0;
    }
  }
  out.Level("resident_tablets", "Tablets of tables in serving mode that this server holds in memory", resident);
}

void AddWork(const Parts& parts, Readings& out) {
  const Scheduler::Counts& sent = parts.scheduler.Count();
  out.Count("cluster_jobs", "Fragments and lookups that this root has sent out", sent.jobs);
  out.Count("cluster_backups", "Backup requests for slow ones", sent.backups);
  out.Count("cluster_backups_won", "Backup requests that answered first", sent.backups_won);
  out.Count("cluster_retries", "Those sent elsewhere after a failure", sent.retries);
  out.Count("cluster_demotions", "Times that a slow server has lost its tablets", sent.demotions);
  for (const auto& [priority, count] : {std::pair{"low", &parts.fragments[0]}, {"high", &parts.fragments[1]}}) {
    out.Count("cluster_fragments", "Fragments that this server has run", *count, {{"priority", priority}});
  }
  out.Level("cluster_open_fragments", "Fragments that it is running, or holds the rows of", parts.open_fragments);
  out.Count("cluster_lookups", "Requests for keys that it has answered", parts.lookups);
  out.Count("cluster_prunings", "Scans that it has pruned for other servers", parts.prunings);
  out.Count("cluster_requests", "Requests sent to other servers", parts.peers.Count().requests);
  out.Count("cluster_calls", "The calls that carried them", parts.peers.Count().calls);
  out.Count("cluster_sent_bytes", "Bytes sent to other servers", parts.traffic.sent_bytes);
  out.Count("cluster_received_bytes", "Bytes received from other servers", parts.traffic.received_bytes);
}

}  // namespace

void Node::AddReadings(Readings& readings) const {
  const Parts& parts = *parts_;
  const auto view = parts.membership.LastView();
  readings.Level("cluster_members", "Servers whose leases hold", view->members.size());
  readings.Level("cluster_data_servers", "Those of them that take fragments", view->data_servers.size());
  readings.Level("cluster_is_writer", "1 on the server that writes the log", parts.sharing->WriterTerm() ? 1 : 0);
  readings.Level("cluster_position", "The entries of the journal that it has applied", parts.follower.Position());
  AddWork(parts, readings);
  AddTables(*parts.tables, readings);
  if (const store::BlockCache* cache = parts.shared_store->Cache()) AddBlockCache(cache->Count(), readings);
}

}  // namespace fulmar::cluster
