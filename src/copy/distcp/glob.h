#pragma once

#include <vector>

#include "copy/distcp/paths.h"

namespace fulmar::copy::distcp {

struct Source {
  store::Url url;
  store::FileStatus status;

  bool IsFolder() const { return status.kind == store::FileKind::kFolder; }
};

// What matches a Hadoop glob, with its *, ?, [a-c], [!a-c], {a,b/c} and \. Throws sqlstate::kSyntaxError.
std::vector<Source> ExpandGlob(Files& files, const store::Url& glob);

}  // namespace fulmar::copy::distcp
