#include "sql/distributed/output.h"

#include "base/struct_codec.h"
#include "cluster/parts.h"

namespace fulmar::sql::distributed {

RunningQuery::RunningQuery(cluster::Parts& parts)
    : parts_(parts), root_(parts.membership.OwnTerm()), number_(parts.queries.Begin()) {}

RunningQuery::~RunningQuery() { parts_.queries.End(number_); }

// If the message is lost, the server learns of the query's end from the catalog.
void RunningQuery::Release(const cluster::Member& server, uint64_t fragment) const {
  parts_.peers.Ask(server, cluster::Lane::kControl, kReleaseCall, EncodeFields(KeyOf(fragment)),
                   [](const std::string& /*answer*/, const std::exception_ptr& /*failure*/) {});
}

Output::~Output() {
  for (const Piece& piece : pieces) {
    if (piece.answer.is_held) query->Release(piece.holder, piece.fragment);
  }
}

Input Output::Select(const Choice& is_chosen) const {
  Input input{.is_ordered = is_ordered};
  for (const Piece& piece : pieces) {
    for (uint32_t bucket = 0; bucket < piece.answer.buckets.size(); ++bucket) {
      const Bucket& content = piece.answer.buckets[bucket];
      if (content.rows == 0 || !is_chosen(piece, bucket)) continue;
      input.sources.push_back({piece.holder, {query->KeyOf(piece.fragment), bucket}, content});
    }
  }
  return input;
}

Input Output::All() const {
  return Select([](const Piece& /*piece*/, uint32_t /*bucket*/) { return true; });
}

}  // namespace fulmar::sql::distributed
