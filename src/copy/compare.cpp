#include "copy/compare.h"

#include <algorithm>
#include <vector>

namespace fulmar::copy {
namespace {

using store::FileStatus;
using store::FileSystem;

constexpr int64_t kSecond = 1'000'000'000;
constexpr uint64_t kBufferBytes = 256 << 10;

// One of the two files that are compared.
class Side {
 public:
  Side(FileSystem& store, const std::string& path, const FileStatus& listed)
      : store(store), path(path), listed(listed) {}

  bool IsObject() const { return !store.Can().has_folders; }
  std::optional<int64_t> ListedTime() const { return listed.attributes.modified_ns; }

  // An object's listing lacks its stated time, and often its checksum.
  const FileStatus& Full() {
    if (!IsObject()) return listed;
    if (!full_) full_ = store.Stat(path);
    if (!full_ || full_->version != listed.version) throw Error(store::kFileChanged, "{} has changed", path);
    return *full_;
  }

  // Of the first `size` bytes.
  uint32_t Crc32c(Context& context, uint64_t size) {
    if (size == listed.size && listed.crc32c) return *listed.crc32c;
    if (size == listed.size && Full().crc32c) return *Full().crc32c;
    const auto reader = store.Open(path, listed, 0, size);
    const uint64_t step = context.StepBytes() > 0 ? context.StepBytes() : kBufferBytes;
    std::vector<char> buffer(std::clamp<uint64_t>(size, 1, step));
    while (const size_t count = reader->Read(buffer)) context.Throttle(count);
    return reader->Crc32c();
  }

  FileSystem& store;
  const std::string& path;
  const FileStatus& listed;

 private:
  std::optional<FileStatus> full_;
};

class Comparer {
 public:
  Comparer(Context& context, const Pair& pair)
      : context_(context),
        job_(context.TheJob()),
        source_(context.StoreOf(pair.source), pair.source.path, pair.status),
        target_(context.Target(), pair.target, *pair.old_status) {}

  std::optional<Verdict> ByListings() const {
    if (job_.comparison == Comparison::kSkipExisting) return Verdict::kSkip;
    if (job_.comparison == Comparison::kCopyAlways || target_.listed.kind != store::FileKind::kFile) {
      return Verdict::kCopy;
    }
    const uint64_t size = source_.listed.size;
    if (size != target_.listed.size) return MayAppend() ? std::nullopt : std::optional(Verdict::kCopy);
    if (size > 0 && HaveOtherBlocks()) return Verdict::kCopy;
    if (job_.comparison == Comparison::kSize) return Verdict::kSkip;
    if (source_.listed.crc32c && target_.listed.crc32c && source_.listed.crc32c != target_.listed.crc32c) {
      return Verdict::kCopy;
    }
    if (job_.comparison == Comparison::kSizeAndTime) {
      if (HaveSameListedTime()) return Verdict::kSkip;
      return source_.IsObject() || target_.IsObject() ? std::nullopt : std::optional(Verdict::kCopy);
    }
    if (size == 0 || (job_.skip_if_same_time && HaveSameListedTime())) return Verdict::kSkip;
    if (job_.copy_if_newer && source_.ListedTime() > target_.ListedTime() && !HaveSameListedTime()) {
      return Verdict::kCopy;
    }
    return std::nullopt;
  }

  Verdict ByAsking() {
    if (source_.listed.size != target_.listed.size) return HaveSameStart() ? Verdict::kAppend : Verdict::kCopy;
    if (job_.comparison == Comparison::kSizeAndTime) return HaveSameStatedTime() ? Verdict::kSkip : Verdict::kCopy;
    if (job_.skip_if_same_time && HaveSameStatedTime()) return Verdict::kSkip;
    return HaveSameFingerprint() || HaveSameStart() ? Verdict::kSkip : Verdict::kCopy;
  }

 private:
  bool MayAppend() const {
    return job_.append && target_.store.Can().has_blocks && target_.listed.size > 0 &&
           target_.listed.size < source_.listed.size;
  }

  bool HaveOtherBlocks() const {
    const auto& source = source_.listed.attributes.block_bytes;
    const auto& target = target_.listed.attributes.block_bytes;
    return job_.compare_block_size && source && target && source != target;
  }

  bool AreWithinStep(std::optional<int64_t> left, std::optional<int64_t> right) const {
    const auto step =
        static_cast<uint64_t>(std::max(source_.store.Can().time_step_ns, target_.store.Can().time_step_ns));
    if (!left || !right) return false;
    return static_cast<uint64_t>(std::max(*left, *right)) - static_cast<uint64_t>(std::min(*left, *right)) < step;
  }

  // A file that has exactly the time of an object's upload got it from that object. Two objects may well have been
  // uploaded in the same second.
  bool HaveSameListedTime() const {
    if (source_.IsObject() && target_.IsObject()) return false;
    if (source_.IsObject() || target_.IsObject()) {
      return source_.ListedTime() && source_.ListedTime() == target_.ListedTime();
    }
    return AreWithinStep(source_.ListedTime(), target_.ListedTime());
  }

  bool HaveSameStatedTime() {
    const FileStatus& source = source_.Full();
    const FileStatus& target = target_.Full();
    if (source.crc32c && target.crc32c) return source.crc32c == target.crc32c;
    const std::optional<int64_t> time = ObjectTime(source_.ListedTime(), source.attributes.modified_ns);
    return AreWithinStep(time, target.attributes.modified_ns);
  }

  bool HaveSameFingerprint() {
    const bool are_alike = typeid(source_.store) == typeid(target_.store);
    if (!are_alike) return false;
    const auto fingerprint = source_.store.Fingerprint(source_.path, source_.Full());
    return fingerprint && fingerprint == target_.store.Fingerprint(target_.path, target_.Full());
  }

  // Whether the source starts with all that the target holds.
  bool HaveSameStart() {
    return source_.Crc32c(context_, target_.listed.size) == target_.Crc32c(context_, target_.listed.size);
  }

  Context& context_;
  const Job& job_;
  Side source_;
  Side target_;
};

}  // namespace

std::optional<Verdict> JudgeByListings(Context& context, const Pair& pair) {
  return pair.old_status ? Comparer(context, pair).ByListings() : Verdict::kCopy;
}

Verdict Judge(Context& context, const Pair& pair) {
  if (const auto verdict = JudgeByListings(context, pair)) return *verdict;
  try {
    return Comparer(context, pair).ByAsking();
  } catch (const Error& error) {
    if (error.State() == sqlstate::kCancelled) throw;
    // Copying mends a target that can't be read, and meets a source's fault again.
    return Verdict::kCopy;
  }
}

std::optional<int64_t> ObjectTime(std::optional<int64_t> listed_ns, std::optional<int64_t> stated_ns) {
  if (!stated_ns || (listed_ns && *listed_ns - (*listed_ns % kSecond) == *stated_ns)) return listed_ns;
  return stated_ns;
}

}  // namespace fulmar::copy
