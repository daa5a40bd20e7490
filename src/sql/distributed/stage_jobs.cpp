#include "sql/distributed/stage_jobs.h"

#include "base/struct_codec.h"
#include "format/hash.h"
#include "sql/distributed/scans.h"
#include "sql/scan/scan_plan.h"

namespace fulmar::sql::distributed {

using cluster::Member;
using cluster::Request;

StageJobs::StageJobs(Setup setup, Relation& relation, Fragment common, cluster::Workload workload)
    : setup_(std::move(setup)), relation_(relation), common_(std::move(common)), workload_(std::move(workload)) {
  ForEachOperator(relation.plan, [&](OperatorPointer& operation) {
    if (const auto* leaf = dynamic_cast<const OutputLeaf*>(operation.get())) {
      leaves_.push_back(leaf);
      rows_ += leaf->output->rows;
    } else if (const ScanPlan* scan = ScanPlan::Of(*operation)) {
      first_table_ = first_table_.value_or(scan->program.Table().Definition().id);
      if (!relation.is_spread) rows_ += scan->program.Table().Rows();
    }
  });
  for (const auto& [owners, rows] : workload_) rows_ += rows;
  if (relation.is_spread) ChooseParts();
  if (parts_.empty()) parts_.push_back(0);
  if (!relation.is_spread) only_server_ = ChooseOneServer();
}

void StageJobs::ChooseParts() {
  for (uint32_t part = 0; part < setup_.servers.size(); ++part) {
    const auto has_tablets = [&](const auto& entry) { return entry.first.primary == part; };
    const auto has_rows = [&](const OutputLeaf* leaf) {
      return leaf->reach != OutputLeaf::Reach::kAll && !leaf->InputOf(part).sources.empty();
    };
    if (std::ranges::any_of(workload_, has_tablets) || std::ranges::any_of(leaves_, has_rows)) parts_.push_back(part);
  }
}

// The one that holds the most of its inputs. What the root already has stays there, unless a table is to be read.
Member StageJobs::ChooseOneServer() const {
  std::map<cluster::Term, uint64_t> held;
  const Member* best = nullptr;
  for (const OutputLeaf* leaf : leaves_) {
    for (const Output::Piece& piece : leaf->output->pieces) {
      if (!piece.answer.is_held) continue;
      for (const Bucket& bucket : piece.answer.buckets) held[piece.holder.term] += bucket.bytes;
      if (best == nullptr || held[piece.holder.term] > held[best->term]) best = &piece.holder;
    }
  }
  if (best != nullptr) return *best;
  if (!first_table_) return setup_.root;
  const uint64_t key = format::HashInteger(static_cast<int64_t>(*first_table_));
  return setup_.servers[cluster::Placement(setup_.servers).Of(key).primary];
}

const Member& StageJobs::ServerOf(uint32_t part) const {
  return relation_.is_spread ? setup_.servers[part] : only_server_;
}

cluster::Job StageJobs::JobOf(uint32_t part, bool is_urgent) {
  return {RequestFor(ServerOf(part), part, std::nullopt, is_urgent),
          [=, this](const std::set<cluster::Term>& avoided, bool is_backup) {
            return Instead(part, avoided, is_backup, is_urgent);
          }};
}

Request StageJobs::RequestFor(const Member& server, uint32_t part, std::optional<uint32_t> secondary, bool is_urgent) {
  Fragment fragment = common_;
  for (const OutputLeaf* leaf : leaves_) fragment.inputs.push_back(leaf->InputOf(part));
  for (const SpreadScan& scan : relation_.scans) {
    const std::optional<uint32_t> level = cluster::BucketLevel(TableOf(*scan.get).Definition());
    SharedScan& shared = fragment.scans.emplace_back(
        scan.get->table_index.index,
        cluster::Share{cluster::Placement::NamesOf(setup_.servers), part, secondary, level, scan.swapped});
    if (scan.ranges) shared.key_range = scan.ranges->ValuesOf(part, secondary);
    if (!scan.keys) continue;
    shared.keys = scan.keys->Select([&](const Output::Piece& /*piece*/, uint32_t bucket) { return bucket == part; });
    shared.key_column = scan.key_column;
  }
  const uint64_t number = ++setup_.fragment_count;
  const FragmentRequest request{OwnRelease(), setup_.query.KeyOf(number), is_urgent, EncodeFields(fragment)};
  return {server, EncodeFields(request), number};
}

std::vector<Request> StageJobs::Instead(uint32_t part, const std::set<cluster::Term>& avoided, bool is_backup,
                                        bool is_urgent) {
  if (is_backup && !relation_.is_spread && only_server_.term == setup_.root.term) return {};
  const auto substitute = [&](size_t preferred) -> const Member* {
    for (size_t step = 0; step < setup_.servers.size(); ++step) {
      const Member& server = setup_.servers[(preferred + step) % setup_.servers.size()];
      if (!avoided.contains(server.term)) return &server;
    }
    return is_backup || avoided.contains(setup_.root.term) ? nullptr : &setup_.root;
  };
  if (substitute(0) == nullptr) return {};
  // Each tablet goes to its secondary, whose cache is likeliest to have it, unless the part has rows of its own too.
  std::vector<Request> requests;
  if (std::ranges::all_of(leaves_, [](const OutputLeaf* leaf) { return leaf->reach == OutputLeaf::Reach::kAll; })) {
    for (const auto& [owners, rows] : workload_) {
      if (owners.primary != part) continue;
      requests.push_back(RequestFor(*substitute(owners.secondary), part, owners.secondary, is_urgent));
    }
  }
  if (requests.empty()) requests.push_back(RequestFor(*substitute(part + 1), part, std::nullopt, is_urgent));
  return requests;
}

}  // namespace fulmar::sql::distributed
