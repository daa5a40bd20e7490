#include "copy/walker.h"

#include <sys/stat.h>

#include <utility>

#include "copy/attributes.h"
#include "copy/compare.h"
#include "copy/overlap.h"
#include "copy/sorted_entries.h"
#include "store/disk/disk.h"

namespace fulmar::copy {
namespace {

using store::FileKind;
using store::FileStatus;

constexpr size_t kQueuedFolders = 8192;
constexpr size_t kFilesAtOnce = 1000;
// A new folder with fewer files than that, none larger than this, is renamed as a whole, which saves a rename for each
// file.
constexpr uint64_t kStagedFileBytes = 64 << 10;

bool IsFolder(const FileStatus& status) { return status.kind == FileKind::kFolder; }
bool IsTemporary(const FileStatus& status) { return status.name.starts_with(store::kTemporaryPrefix); }

// A link in the target is never a folder here, so nothing is written or deleted through one.
bool IsClash(const Pair& pair) { return pair.old_status && IsFolder(*pair.old_status) != IsFolder(pair.status); }

Error ClashError(const Context& context, const Pair& pair) {
  const std::string source = store::ToString(pair.source);
  const std::string target = store::ToString(context.TargetUrl(pair.target));
  return IsFolder(pair.status) ? Error(sqlstate::kWrongObjectType, "{} is a folder, but {} is not", source, target)
                               : Error(sqlstate::kWrongObjectType, "{} is a folder, but {} is not", target, source);
}

void Ignore(Context& context, const Pair& pair, std::string_view reason) {
  const Error error(sqlstate::kUnsupported, "{} {}", store::ToString(pair.source), reason);
  context.Report(Event::Kind::kIgnored, pair, 0, &error);
}

}  // namespace

// The visit to one folder.
class Walker::FolderWalk {
 public:
  FolderWalk(Walker& walker, const Folder& folder)
      : walker_(walker),
        context_(walker.context_),
        job_(walker.job_),
        target_(context_.Target()),
        folder_(folder),
        pair_(folder.pair),
        exists_(pair_.old_status.has_value()),
        may_stage_(!exists_ && !folder.is_root && !folder.is_excluded && target_.Can().needs_sync && !job_.dry_run &&
                   job_.roots.size() == 1) {}

  void Run() {
    context_.ThrowIfStopping();
    if (!folder_.is_excluded && !may_stage_) Make(pair_.target);
    if (folder_.recurse) {
      if (exists_) List(target_, pair_.target, [&](FileStatus& entry) { AddOld(entry); });
      old_entries_.IsEmpty() ? Stream() : Merge();
      HandOverFiles();
    }
    if (folder_.is_excluded) return;
    // A bucket needs a marker for a folder with nothing in it.
    const bool may_vanish = !exists_ || has_extras_;
    if (!target_.Can().has_folders && !has_entries_ && may_vanish && !job_.dry_run) target_.MakeFolder(pair_.target);
    context_.Report(Event::Kind::kFolder, pair_);
  }

 private:
  void HandOverFiles() {
    if (may_stage_ && !is_made_) {
      const std::string path = files_.empty() ? pair_.target : store::TemporaryPath(pair_.target);
      Make(path);
      if (!files_.empty()) return walker_.transfers_.AddFolder(path, pair_.target, std::move(files_));
    }
    walker_.transfers_.Add(std::move(files_));
  }

  // `path` is the folder's own, or the temporary one that it is built under.
  void Make(const std::string& path) {
    if (std::exchange(is_made_, true) || !target_.Can().has_folders || job_.dry_run) return;
    if (!exists_) target_.MakeFolder(path);
    if (folder_.is_excluded || !folder_.keep_attributes) return;
    store::Attributes attributes = PreservedAttributes(context_, pair_);
    // Until the end, the folder must let us write, and must show no more than the source does.
    if (const auto wanted = attributes.permissions) {
      const bool is_closed =
          exists_ && (pair_.old_status->attributes.permissions.value_or(S_IRWXU) & S_IRWXU) != S_IRWXU;
      if (is_closed || (!exists_ && (*wanted & S_IROTH) == 0)) {
        target_.SetAttributes(path, FileKind::kFolder, {.permissions = *wanted | S_IRWXU});
      }
    }
    walker_.finisher_.NoteFolder(pair_.target, std::move(attributes));
  }

  void List(store::FileSystem& store, const std::string& path, const auto& take) {
    store.List(path, [&](std::vector<FileStatus>& page) {
      context_.ThrowIfStopping();
      for (FileStatus& entry : page) take(entry);
    });
  }

  void ListSource(const auto& take) {
    List(context_.StoreOf(pair_.source), pair_.source.path, [&](FileStatus& entry) {
      if (!IsSafeName(entry.name)) {
        context_.Fail(PairFor(entry),
                      Error(sqlstate::kBadData, "{} holds an entry named \"{}\", which is not safe to copy",
                            store::ToString(pair_.source), entry.name));
      } else if (IsTemporary(entry)) {
        Ignore(context_, PairFor(entry), "is an unfinished copy");
      } else {
        if (entry.kind == FileKind::kLink && job_.follow_links) Follow(entry);
        take(entry);
      }
    });
  }

  // A link that leads nowhere, or in a circle, stays a link.
  void Follow(FileStatus& link) {
    const Pair pair = PairFor(link);
    auto status = store::StatThroughLinks(context_.StoreOf(pair.source), pair.source.path);
    if (status && !(IsFolder(*status) && LeadsInCircles(context_, pair.source))) link = std::move(*status);
  }

  void AddOld(FileStatus& entry) {
    if (!IsSafeName(entry.name)) return;
    if (!IsTemporary(entry)) return old_entries_.Add(std::move(entry));
    walker_.finisher_.NoteTemporary(store::JoinPath(pair_.target, entry.name), entry);
  }

  // With nothing to compare, the first file moves while the listing goes on.
  void Stream() {
    ListSource([&](FileStatus& entry) { Take(entry, nullptr); });
  }

  void Merge() {
    SortedEntries entries;
    ListSource([&](FileStatus& entry) { entries.Add(std::move(entry)); });
    // In a bucket, a file and a folder may share a name.
    const bool goes_by_name = target_.Can().has_folders;
    const auto precedes = [&](const FileStatus& left, const FileStatus& right) {
      if (goes_by_name || left.name != right.name) return left.name < right.name;
      return !IsFolder(left) && IsFolder(right);
    };
    FileStatus* old = old_entries_.Next();
    std::string last_name;
    while (FileStatus* entry = entries.Next()) {
      context_.ThrowIfStopping();
      for (; old != nullptr && precedes(*old, *entry); old = old_entries_.Next()) NoteExtra(*old);
      if (goes_by_name && entry->name == last_name) {
        const Pair pair = PairFor(*entry);
        context_.Fail(pair, Error(sqlstate::kWrongObjectType, "{} is both a file and a folder", ToString(pair.source)));
        continue;
      }
      last_name = entry->name;
      const bool is_matched = old != nullptr && !precedes(*entry, *old);
      Take(*entry, is_matched ? old : nullptr);
      if (is_matched) old = old_entries_.Next();
    }
    for (; old != nullptr; old = old_entries_.Next()) NoteExtra(*old);
  }

  Pair PairFor(FileStatus entry) const {
    return {{pair_.source.scheme, pair_.source.authority, store::JoinPath(pair_.source.path, entry.name)},
            store::JoinPath(pair_.target, entry.name),
            std::move(entry)};
  }

  void Take(FileStatus& status, FileStatus* old) {
    Folder entry{PairFor(std::move(status))};
    Pair& pair = entry.pair;
    const auto failure = FailureOf([&] {
      entry.is_excluded = job_.exclude && job_.exclude(pair.source, pair.status.kind);
      if (entry.is_excluded && (job_.exclusions_cover_folders || !IsFolder(pair.status))) {
        if (old != nullptr) NoteExtra(*old);
        return;
      }
      if (old != nullptr) pair.old_status = std::move(*old);
      if (old == nullptr) RefuseOtherSpelling(pair);
      const bool is_small = pair.status.kind == FileKind::kFile && pair.status.size <= kStagedFileBytes;
      may_stage_ &= is_small && files_.size() + 1 < kFilesAtOnce;
      if (!may_stage_ && (!entry.is_excluded || !folder_.is_excluded)) Make(pair_.target);
      has_entries_ |= !entry.is_excluded && (pair.status.kind == FileKind::kFile || IsFolder(pair.status));
      if (walker_.Visit(entry)) files_.push_back(std::move(pair));
    });
    if (failure) context_.Fail(pair, *failure);
    if (files_.size() == kFilesAtOnce) walker_.transfers_.Add(std::exchange(files_, {}));
  }

  // A disk that ignores case would take the new name for an extra one, and the copy would then be deleted.
  void RefuseOtherSpelling(const Pair& pair) {
    if (exists_ && job_.delete_extra && target_.Can().has_links && target_.Stat(pair.target)) {
      throw Error(store::kFileExists, "{} exists already, under another spelling", pair.target);
    }
  }

  void NoteExtra(const FileStatus& old) {
    if (!job_.delete_extra) return;
    const std::string path = store::JoinPath(pair_.target, old.name);
    if (!IsFolder(old) && job_.protect && job_.protect(path, old.kind)) return;
    has_extras_ = true;
    walker_.finisher_.NoteExtra(path, old);
  }

  Walker& walker_;
  Context& context_;
  const Job& job_;
  store::FileSystem& target_;
  const Folder& folder_;
  const Pair& pair_;
  const bool exists_;
  bool may_stage_;
  bool is_made_ = false;
  bool has_entries_ = false;
  bool has_extras_ = false;
  SortedEntries old_entries_;
  std::vector<Pair> files_;
};

Walker::Walker(Context& context, Transfers& transfers, Finisher& finisher, unsigned listers)
    : context_(context),
      job_(context.TheJob()),
      transfers_(transfers),
      finisher_(finisher),
      may_defer_clashes_(job_.delete_extra && job_.replace_clashes),
      listers_(listers, kQueuedFolders) {}

void Walker::Walk(const std::vector<Root>& roots) {
  for (const Root& root : roots) {
    listers_.Push([this, &root] {
      Pair pair{root.source, root.target};
      if (const auto failure = FailureOf([&] { VisitRoot(root, pair); })) context_.Fail(pair, *failure);
    });
  }
  listers_.Drain();
}

void Walker::WalkClashes() {
  may_defer_clashes_ = false;
  for (Pair& pair : std::exchange(clashes_, {})) {
    Folder entry{std::move(pair)};
    const auto failure = FailureOf([&] {
      // What was protected is still there.
      entry.pair.old_status = job_.dry_run ? std::nullopt : context_.Target().Stat(entry.pair.target);
      if (Visit(entry)) transfers_.Add({entry.pair});
    });
    if (failure) context_.Fail(entry.pair, *failure);
  }
  listers_.Drain();
}

void Walker::VisitRoot(const Root& root, Pair& pair) {
  context_.ThrowIfStopping();
  store::FileSystem& target = context_.Target();
  auto status = store::StatThroughLinks(context_.StoreOf(root.source), root.source.path);
  if (!status) throw Error(sqlstate::kUndefinedFile, "{} does not exist", store::ToString(root.source));
  pair.status = std::move(*status);
  pair.old_status = IsFolder(pair.status) ? store::StatThroughLinks(target, root.target) : target.Stat(root.target);
  if (!target.Can().has_folders && pair.old_status && IsFolder(*pair.old_status) != IsFolder(pair.status)) {
    // An object may hide a prefix of its name.
    pair.old_status = IsFolder(pair.status) ? std::optional(FileStatus{.kind = FileKind::kFolder}) : std::nullopt;
  }
  if (IsClash(pair)) throw ClashError(context_, pair);
  if (pair.status.kind == FileKind::kFile && !pair.old_status && target.Can().has_folders && !job_.dry_run) {
    target.MakeFolder(std::string(store::ParentOf(root.target)));
  }
  Folder entry{.pair = pair, .recurse = root.recurse, .keep_attributes = root.keep_attributes, .is_root = true};
  if (!Visit(entry)) return;
  finisher_.NoteLoneFile(root.target);
  transfers_.Add({std::move(entry.pair)});
}

bool Walker::Visit(Folder& entry) {
  Pair& pair = entry.pair;
  if (pair.status.kind == FileKind::kSpecial) {
    Ignore(context_, pair, "is a device, a pipe or a socket");
  } else if (pair.status.kind == FileKind::kLink && !context_.Target().Can().has_links) {
    Ignore(context_, pair, "is a link, which the target can't hold");
  } else if (pair.status.kind == FileKind::kLink && job_.follow_links) {
    Ignore(context_, pair, "is a link that leads nowhere, or in a circle");
  } else if (IsClash(pair)) {
    DeferClash(pair);
  } else if (pair.status.kind == FileKind::kLink) {
    CopyLink(pair);
  } else if (IsFolder(pair.status)) {
    listers_.PushOrRun([this, folder = std::move(entry)] {
      if (const auto failure = FailureOf([&] { FolderWalk(*this, folder).Run(); }))
        context_.Fail(folder.pair, *failure);
    });
  } else if (JudgeByListings(context_, pair) == Verdict::kSkip && !MayLackAttributes(context_, pair)) {
    context_.Report(Event::Kind::kSkipped, pair);
  } else {
    return true;
  }
  return false;
}

void Walker::DeferClash(Pair& pair) {
  const bool is_protected = job_.protect && job_.protect(pair.target, pair.old_status->kind);
  if (!may_defer_clashes_ || is_protected) throw ClashError(context_, pair);
  finisher_.NoteExtra(pair.target, *pair.old_status);
  const std::scoped_lock lock(mutex_);
  clashes_.push_back(pair);
}

void Walker::CopyLink(const Pair& pair) {
  const auto& old = pair.old_status;
  const bool is_same = old && old->kind == FileKind::kLink && old->link_target == pair.status.link_target;
  if (is_same || (old && job_.comparison == Comparison::kSkipExisting)) {
    return context_.Report(Event::Kind::kSkipped, pair);
  }
  if (!job_.dry_run) {
    context_.Target().MakeLink(pair.target, pair.status.link_target);
    context_.Target().SetAttributes(pair.target, FileKind::kLink, PreservedAttributes(context_, pair));
  }
  context_.Report(Event::Kind::kCopied, pair);
}

}  // namespace fulmar::copy
