#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "cli/copy_call.h"
#include "copy/distcp/options.h"
#include "copy/summary.h"
#include "copy/yarn/container.h"

// `fulmar copy` and `fulmar distcp` on YARN: the submitter's end, and the containers'.
namespace fulmar::cli {

inline constexpr std::string_view kCopyKind = "copy";
inline constexpr std::string_view kDistcpKind = "distcp";
inline constexpr copy::yarn::ContainerSize kCopyContainer{.megabytes = 1024, .cores = 1};

// Submits a CopyWork and follows it, with a progress bar. Returns its text, and leaves its last summary in `summary`
// even if it throws. A detached one returns its application's id at once.
std::string RunCopyWork(copy::yarn::Request request, const copy::yarn::Properties& overrides, copy::Summary& summary);

void CopyOnYarn(const CopyCall& call, copy::Summary& summary);
// Prints what a local call would.
void DistcpOnYarn(const copy::distcp::Options& options);

std::unique_ptr<copy::yarn::Work> MakeCopyWork(const copy::yarn::JobFile& job);
std::unique_ptr<copy::yarn::Work> MakeDistcpWork(const copy::yarn::JobFile& job,
                                                 const copy::yarn::StagingFolder& staging);

}  // namespace fulmar::cli
