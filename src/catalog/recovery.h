#pragma once

#include <memory>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "catalog/metadata_store.h"
#include "catalog/snapshot.h"
#include "catalog/tablet_files.h"

namespace fulmar::catalog {

// Throws when the store has a tablet that was written after `last_commit`, which means that the metadata was lost or
// replaced by an older copy. Its files would otherwise be taken for orphans.
void RequireNoLaterTablets(const store::Store& store, CommitNumber last_commit);

struct Recovered {
  // With empty buffers.
  Snapshot snapshot;
  // The tablets that it lacks: those of writes that a crash cut short, and those that were replaced or dropped.
  std::vector<std::string> orphans;
};

// Builds the snapshot of `state`, and fills in `log`. Nothing may be writing to the store, unless the
// metadata is shared.
Recovered Recover(MetadataStore& metadata, MetadataStore::State state, const std::shared_ptr<TabletFiles>& files,
                  LogReplay& log);

}  // namespace fulmar::catalog
