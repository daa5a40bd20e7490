#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "table/effects.h"
#include "table/replica/difference.h"
#include "table/replica/messages.h"

namespace fulmar::table::replica {

// What a source remembers for one target: what the target has, what has changed since, and what is on its way. It does
// no I/O. Not thread-safe.
//
// A transaction ties the names that it changes. A name is offered only together with all that it is tied to, and all at
// one snapshot, so no reader of the target sees half of a transaction.
class Session {
 public:
  using Marks = std::map<std::string, catalog::Mark>;
  using Files = std::vector<std::shared_ptr<catalog::TabletFile>>;

  // One name of an offer.
  struct Member {
    Name name;
    std::set<Name> ties;
    // For a table. `old` and `marks` are what the delta is made from, and `next` is the Base that it leads to.
    catalog::TableId table = 0;
    uint64_t token = 0;
    std::shared_ptr<const Base> old;
    std::shared_ptr<const Base> next;
    Marks marks;
  };
  struct Taken {
    std::vector<Member> members;
    // Another offer has one of them. Only their names are set.
    bool is_busy = false;
  };

  Session(std::string own_target, std::vector<std::string> own_patterns);

  // Gives the session to a new replicator. Let go of what it returns outside any lock, since that may remove files.
  Files Attach();
  Files Settle(const Ledger& ledger);

  void Note(const catalog::Snapshot& before, const catalog::Snapshot& after, const Effects& effects);
  void Tie(std::span<const Name> names);
  size_t MarkCount() const { return mark_count_; }

  bool HasNews(uint64_t after) const { return last_news_ > after; }
  News NewsAfter(uint64_t after);

  // The tables that an offer of these names would have to give whole.
  std::vector<catalog::TableId> WholeTables(std::span<const Name> names, const catalog::Snapshot& snapshot) const;
  // Starts an offer of these names and all that they are tied to, in groups.
  std::vector<Taken> Take(uint64_t offer, std::span<const Name> names, const catalog::Snapshot& snapshot);
  // Completes it. `groups` are those that Take gave, with each table's `next`.
  void Hold(uint64_t offer, const std::vector<Taken>& groups, const Files& files);
  // Null unless an open offer has it.
  std::shared_ptr<catalog::TabletFile> FindFile(const std::string& origin) const;

  const std::string target;
  const std::vector<std::string> patterns;
  const uint64_t id;
  uint64_t attachment = 0;
  std::chrono::steady_clock::time_point last_heard = std::chrono::steady_clock::now();

 private:
  struct Item {
    uint64_t number = 0;
    int64_t changed_microseconds = 0;
    bool was_sent = false;
  };
  struct OpenOffer {
    std::vector<Taken> groups;
    std::map<std::string, std::shared_ptr<catalog::TabletFile>> files;
  };

  // The selected names that these objects had before or have after.
  std::vector<Name> NamesOf(const catalog::Snapshot& before, const catalog::Snapshot& after,
                            std::span<const catalog::ObjectId> objects) const;
  std::vector<std::vector<Name>> Groups(std::span<const Name> names) const;
  void TieToContents(const Name& schema);
  Member TakeMember(Name name, const catalog::Snapshot& snapshot);
  void Close(const Ledger::Settlement& settlement, Files& released);
  void PutBack(Member& member);

  // What has changed, and has not been offered since.
  std::set<Name> unoffered_;
  std::map<Name, std::set<Name>> ties_;
  std::map<catalog::TableId, Marks> marks_;
  size_t mark_count_ = 0;

  std::map<Name, Item> news_;
  uint64_t last_news_ = 0;

  std::map<catalog::TableId, std::shared_ptr<const Base>> bases_;
  uint64_t last_token_ = 0;
  std::map<uint64_t, OpenOffer> offers_;
  std::set<Name> busy_;
};

}  // namespace fulmar::table::replica
