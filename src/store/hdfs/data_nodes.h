#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace fulmar::store {

struct DataNode {
  std::string web_root;   // As in "http://host:9864".
  std::string name_node;  // The NameNode that it is to ask, as the NameNode's redirect spells it.
};

// The DataNodes that redirects have led to. Any of them can serve any file, fetching blocks from the others, which for
// a small file costs less than asking the NameNode where to go. Thread-safe.
class DataNodes {
 public:
  // Each in turn. Now and then none, so that the caller asks the NameNode and the load spreads over the cluster.
  std::optional<DataNode> Pick();
  // Notes the node that a redirect names and returns it, or another if it has lately failed: a NameNode takes a while
  // to notice.
  DataNode Learn(const DataNode& named);
  void NoteFailure(const std::string& web_root);

 private:
  std::mutex mutex_;
  std::vector<DataNode> known_;
  std::set<std::string> failed_;
  size_t turn_ = 0;
};

}  // namespace fulmar::store
