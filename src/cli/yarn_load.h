#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/client.h"
#include "copy/yarn/container.h"
#include "ingest/load.h"

// `fulmar load --engine yarn`. Workers load shares of the files into scratch databases, and leave the tablets in the
// job's staging folder. The submitter then registers all of them in one transaction.
namespace fulmar::cli {

inline constexpr std::string_view kLoadKind = "load";

struct LoadRequest {
  ingest::LoadOptions options;             // Its files are URLs, or paths from the root.
  std::optional<std::string> description;  // Of the table, if it exists.
  std::string time_zone;
};

struct LoadResult {
  ingest::LoadSummary summary;
  std::vector<std::string> parcels;  // In the order of their rows.
  std::vector<std::string> notes;
};

// It is all durable on return; after an exception, nothing has changed.
ingest::LoadSummary LoadOnYarn(const ingest::LoadOptions& options, const copy::yarn::Properties& overrides,
                               Client& database);

std::unique_ptr<copy::yarn::Work> MakeLoadWork(const copy::yarn::JobFile& job,
                                               const copy::yarn::StagingFolder& staging);

}  // namespace fulmar::cli
