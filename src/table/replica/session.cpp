#include "table/replica/session.h"

#include <algorithm>
#include <utility>

#include "base/wall_clock.h"
#include "catalog/tablet_name.h"
#include "table/replica/objects.h"
#include "table/replica/peers.h"

namespace fulmar::table::replica {

Session::Session(std::string own_target, std::vector<std::string> own_patterns)
    : target(std::move(own_target)), patterns(std::move(own_patterns)), id(RandomId()) {}

Session::Files Session::Attach() {
  ++attachment;
  return Settle({.next_offer = UINT64_MAX});
}

Session::Files Session::Settle(const Ledger& ledger) {
  last_heard = std::chrono::steady_clock::now();
  Files released;
  for (const Ledger::Settlement& settlement : ledger.settlements) Close(settlement, released);
  std::vector<uint64_t> abandoned;
  for (const auto& [offer, contents] : offers_) {
    if (offer < ledger.next_offer && std::ranges::count(ledger.open_offers, offer) == 0) abandoned.push_back(offer);
  }
  for (const uint64_t offer : abandoned) Close({offer}, released);
  return released;
}

void Session::Close(const Ledger::Settlement& settlement, Files& released) {
  const auto offer = offers_.extract(settlement.offer);
  if (!offer) return;
  const std::set applied(settlement.applied.begin(), settlement.applied.end());
  const std::set stale(settlement.stale.begin(), settlement.stale.end());
  for (uint64_t index = 0; index < offer.mapped().groups.size(); ++index) {
    Taken& group = offer.mapped().groups[index];
    if (group.is_busy) continue;
    for (Member& member : group.members) {
      busy_.erase(member.name);
      if (stale.contains(index)) bases_.erase(member.table);
      if (!applied.contains(index)) {
        PutBack(member);
      } else if (const auto base = bases_.find(member.table); base != bases_.end()) {
        base->second = std::move(member.next);
      }
    }
  }
  for (auto& [origin, file] : offer.mapped().files) released.push_back(std::move(file));
}

void Session::PutBack(Member& member) {
  unoffered_.insert(member.name);
  if (!member.ties.empty()) ties_[member.name].merge(member.ties);
  if (member.marks.empty()) return;
  // A mark that has been set again since keeps its newer value.
  Marks& marks = marks_[member.table];
  mark_count_ -= marks.size();
  marks.merge(member.marks);
  mark_count_ += marks.size();
}

std::vector<Name> Session::NamesOf(const catalog::Snapshot& before, const catalog::Snapshot& after,
                                   std::span<const catalog::ObjectId> objects) const {
  std::set<Name> names;
  for (const catalog::ObjectId object : objects) {
    for (const catalog::Snapshot* snapshot : {&before, &after}) {
      std::optional<Name> name = NameOf(*snapshot, object);
      if (name && !names.contains(*name) && IsSelected(patterns, *name)) names.insert(std::move(*name));
    }
  }
  return {names.begin(), names.end()};
}

void Session::Note(const catalog::Snapshot& before, const catalog::Snapshot& after, const Effects& effects) {
  const int64_t now = NowMicroseconds();
  for (const Name& name : NamesOf(before, after, effects.changed)) {
    unoffered_.insert(name);
    if (name.name.empty() && !after.FindSchema(name.schema)) TieToContents(name);
    Item& item = news_.try_emplace(name, 0, now).first->second;
    item = {++last_news_, item.was_sent ? now : item.changed_microseconds};
  }
  for (const std::vector<catalog::ObjectId>& objects : effects.transactions) Tie(NamesOf(before, after, objects));
  for (const catalog::Mark& mark : effects.marks) {
    if (!IsReplicated(mark) || NamesOf(after, after, {&mark.table, 1}).empty()) continue;
    mark_count_ += marks_[mark.table].insert_or_assign(mark.name, mark).second ? 1 : 0;
  }
  for (const catalog::ObjectId object : effects.changed) {
    // A table that leaves the selection misses marks from then on, so it must come back whole.
    if (after.FindTable(object) && !NamesOf(after, after, {&object, 1}).empty()) continue;
    bases_.erase(object);
    if (const auto marks = marks_.extract(object)) mark_count_ -= marks.mapped().size();
  }
}

void Session::Tie(std::span<const Name> names) {
  for (size_t index = 1; index < names.size(); ++index) {
    ties_[names[index - 1]].insert(names[index]);
    ties_[names[index]].insert(names[index - 1]);
  }
}

// A target can drop a schema only with all that was in it.
void Session::TieToContents(const Name& schema) {
  std::vector<Name> names;
  for (const std::set<Name>* some : {&unoffered_, &busy_}) {
    for (auto name = some->lower_bound(schema); name != some->end() && Name{name->schema} == schema; ++name) {
      names.push_back(*name);
    }
  }
  Tie(names);
}

News Session::NewsAfter(uint64_t after) {
  std::erase_if(news_, [&](const auto& entry) { return entry.second.number <= after; });
  News news{.last = last_news_};
  for (auto& [name, item] : news_) {
    news.items.push_back({name, item.changed_microseconds});
    item.was_sent = true;
  }
  return news;
}

std::vector<std::vector<Name>> Session::Groups(std::span<const Name> names) const {
  std::vector<std::vector<Name>> groups;
  std::set<Name> seen;
  for (const Name& name : names) {
    if (!seen.insert(name).second) continue;
    std::vector<Name>& group = groups.emplace_back(1, name);
    for (size_t next = 0; next < group.size(); ++next) {
      const auto ties = ties_.find(group[next]);
      if (ties == ties_.end()) continue;
      for (const Name& other : ties->second) {
        if (seen.insert(other).second) group.push_back(other);
      }
    }
  }
  return groups;
}

std::vector<catalog::TableId> Session::WholeTables(std::span<const Name> names,
                                                   const catalog::Snapshot& snapshot) const {
  std::vector<catalog::TableId> whole;
  for (const std::vector<Name>& group : Groups(names)) {
    for (const Name& name : group) {
      const catalog::Snapshot::Table table = snapshot.FindTable(name.schema, name.name);
      if (!table) continue;
      const auto base = bases_.find(table->Definition().id);
      if (base == bases_.end() || base->second->token == 0) whole.push_back(table->Definition().id);
    }
  }
  return whole;
}

std::vector<Session::Taken> Session::Take(uint64_t offer, std::span<const Name> names,
                                          const catalog::Snapshot& snapshot) {
  if (offers_.contains(offer)) throw Error(kNoSession, "an offer was asked for twice");
  std::vector<Taken>& groups = offers_[offer].groups;
  for (const std::vector<Name>& tied : Groups(names)) {
    Taken& group = groups.emplace_back();
    group.is_busy = std::ranges::any_of(tied, [&](const Name& name) { return busy_.contains(name); });
    for (const Name& name : tied) group.members.push_back(group.is_busy ? Member{name} : TakeMember(name, snapshot));
  }
  return groups;
}

Session::Member Session::TakeMember(Name name, const catalog::Snapshot& snapshot) {
  busy_.insert(name);
  unoffered_.erase(name);
  Member member{std::move(name)};
  if (auto ties = ties_.extract(member.name)) member.ties = std::move(ties.mapped());
  const catalog::Snapshot::Table table = snapshot.FindTable(member.name.schema, member.name.name);
  if (!table) return member;
  member.table = table->Definition().id;
  member.token = ++last_token_;
  std::shared_ptr<const Base>& base = bases_[member.table];
  if (!base) base = std::make_shared<const Base>();
  member.old = base;
  if (auto marks = marks_.extract(member.table)) member.marks = std::move(marks.mapped());
  mark_count_ -= member.marks.size();
  return member;
}

void Session::Hold(uint64_t offer, const std::vector<Taken>& groups, const Files& files) {
  const auto found = offers_.find(offer);
  if (found == offers_.end()) throw Error(sqlstate::kCancelled, "the offer was abandoned while it was being made");
  found->second.groups = groups;
  for (const auto& file : files) found->second.files.emplace(catalog::OriginOfTablet(file->Name()), file);
}

std::shared_ptr<catalog::TabletFile> Session::FindFile(const std::string& origin) const {
  for (const auto& [number, offer] : offers_) {
    if (const auto file = offer.files.find(origin); file != offer.files.end()) return file->second;
  }
  return nullptr;
}

}  // namespace fulmar::table::replica
