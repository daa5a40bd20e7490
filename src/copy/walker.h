#pragma once

#include <mutex>
#include <vector>

#include "copy/context.h"
#include "copy/finisher.h"
#include "copy/stage.h"
#include "copy/transfers.h"

namespace fulmar::copy {

// Lists the source and the target, many folders at a time, and merges the listings. It makes folders and links, hands
// files to Transfers as it finds them, and leaves the rest to the Finisher. For one thread.
class Walker {
 public:
  Walker(Context& context, Transfers& transfers, Finisher& finisher, unsigned listers);

  // Each returns when all is listed, and reports failures to the context.
  void Walk(const std::vector<Root>& roots);
  // Once the extras are deleted: the sources whose names an entry of another kind held.
  void WalkClashes();

 private:
  class FolderWalk;
  struct Folder {
    Pair pair;
    bool recurse = true;
    bool keep_attributes = true;
    bool is_excluded = false;
    bool is_root = false;
  };

  void VisitRoot(const Root& root, Pair& pair);
  // Returns whether the pair is a file for Transfers.
  bool Visit(Folder& entry);
  void DeferClash(Pair& pair);
  void CopyLink(const Pair& pair);

  Context& context_;
  const Job& job_;
  Transfers& transfers_;
  Finisher& finisher_;
  std::mutex mutex_;
  std::vector<Pair> clashes_;
  bool may_defer_clashes_;
  Stage listers_;
};

}  // namespace fulmar::copy
