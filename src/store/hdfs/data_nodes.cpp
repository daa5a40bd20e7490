#include "store/hdfs/data_nodes.h"

#include <algorithm>

namespace fulmar::store {
namespace {

constexpr size_t kTurnsBetweenRedirects = 31;

}  // namespace

std::optional<DataNode> DataNodes::Pick() {
  const std::scoped_lock lock(mutex_);
  if (known_.empty() || ++turn_ % kTurnsBetweenRedirects == 0) return std::nullopt;
  return known_[turn_ % known_.size()];
}

DataNode DataNodes::Learn(const DataNode& named) {
  const std::scoped_lock lock(mutex_);
  if (failed_.erase(named.web_root) > 0 && !known_.empty()) return known_[++turn_ % known_.size()];
  std::erase_if(known_, [&](const DataNode& node) {
    return node.web_root == named.web_root || node.name_node != named.name_node;
  });
  known_.push_back(named);
  return named;
}

void DataNodes::NoteFailure(const std::string& web_root) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(known_, [&](const DataNode& node) { return node.web_root == web_root; });
  failed_.insert(web_root);
}

}  // namespace fulmar::store
