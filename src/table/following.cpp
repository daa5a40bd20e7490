#include <algorithm>
#include <utility>

#include "base/log.h"
#include "table/committer.h"

// The part of the committer that keeps a server of a cluster in step with the others.
namespace fulmar::table {

void Committer::Follow(JournalPosition position) {
  {
    const std::scoped_lock lock(mutex_);
    wanted_position_ = std::max(wanted_position_, position);
  }
  has_work_.notify_one();
}

void Committer::CommitInTurn(Term term, const std::function<void()>& job) {
  RunOnOwnThread([&] {
    const std::unique_ptr<Sharing::Turn> turn = TakeTurn(term);
    job();
  });
  const auto visible = std::make_shared<std::promise<void>>();
  WhenVisible([visible] { visible->set_value(); });
  visible->get_future().wait();
}

std::unique_ptr<Sharing::Turn> Committer::TakeTurn(Term term) {
  if (sharing_ == nullptr) return nullptr;
  std::unique_ptr<Sharing::Turn> turn = sharing_->TakeTurn(term);
  CatchUp(turn->Head());
  return turn;
}

void Committer::WhenVisible(std::function<void()> then) {
  if (sharing_ == nullptr) return then();
  sharing_->WhenVisible(std::move(then));
}

void Committer::TryCatchingUp(JournalPosition position) {
  if (position == 0) return;
  try {
    CatchUp(position);
    is_failing_to_follow_ = false;
  } catch (const std::exception& error) {
    if (!std::exchange(is_failing_to_follow_, true)) {
      Log(LogLevel::kWarning, "can't follow the other servers, and will keep trying: {}", error.what());
    }
  }
}

void Committer::CatchUp(JournalPosition position) {
  while (catalog_->Latest()->Position() < position) {
    for (const JournalEntry& entry : sharing_->ReadJournal(catalog_->Latest()->Position() + 1, position)) {
      entry.commit ? FollowCommit(*entry.commit, entry.author) : FollowRecord(entry.record);
    }
    Measure();
  }
}

void Committer::FollowRecord(std::string_view record) {
  Mirrored mirrored{.edits = DecodeRecord(record).edits};
  std::erase_if(mirrored.edits, IsTentative);
  Effects effects = Effects::OfEdits(mirrored.edits);
  const auto latest = catalog_->Latest();
  PublishRecord(mirrored.Finish(*latest, latest->Sequence() + 1), std::move(effects));
}

void Committer::FollowCommit(const catalog::Commit& commit, Term author) {
  const auto before = catalog_->Latest();
  std::vector<catalog::TableId> logged;
  for (const catalog::Change& change : commit.changes) {
    const auto* mark = std::get_if<catalog::Mark>(&change);
    if (mark != nullptr && mark->name == kAcceptedMark) logged.push_back(mark->table);
  }
  // The record that a commit accepts is the entry before it.
  Mirrored accepted;
  if (!logged.empty()) {
    accepted.edits = DecodeRecord(sharing_->ReadJournal(before->Position(), before->Position()).front().record).edits;
  }
  catalog_->Follow(commit, [&](const catalog::Snapshot& after) { return accepted.Finish(after, after.Sequence()); });
  NoteRemoteMoves(commit, author);
  NoteCommit(*before, commit.changes, {}, logged, commit.log_start);
}

void Committer::NoteRemoteMoves(const catalog::Commit& commit, Term author) {
  const auto* added = commit.changes.empty() ? nullptr : std::get_if<catalog::TabletAdded>(&commit.changes.front());
  if (added == nullptr || !catalog::MovesRows(commit.changes)) return;
  moves_.AddRemote(added->table, [this, author, tablet = added->tablet.id] {
    const std::optional<std::string> encoded = sharing_->FetchMoves(author, tablet);
    return encoded ? std::make_shared<const RowMoves>(*encoded) : nullptr;
  });
}

}  // namespace fulmar::table
