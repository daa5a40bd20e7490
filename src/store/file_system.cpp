#include "store/file_system.h"

#include <random>

#include "base/error.h"
#include "store/checksum.h"

namespace fulmar::store {
namespace {

[[noreturn]] void ThrowUnsupported(FileSystem& store, const std::string& path, std::string_view feature) {
  throw Error(sqlstate::kUnsupported, "the store of {} has no {}", store.Canonical(path), feature);
}

}  // namespace

std::string TemporaryStem(std::string_view path) {
  return fmt::format("{}{:08x}.", kTemporaryPrefix, ExtendCrc32c(0, NameOf(path)));
}

std::string TemporaryPath(std::string_view path) {
  thread_local std::mt19937_64 random((uint64_t{std::random_device{}()} << 32) | std::random_device{}());
  return JoinPath(ParentOf(path), fmt::format("{}{:012x}", TemporaryStem(path), random() >> 16));
}

std::optional<Part> FileSystem::CopyPart(const Upload&, uint64_t, FileSystem&, const std::string&, const FileStatus&) {
  return std::nullopt;
}

uint64_t FileSystem::AbortHiddenUploads(const std::string&) { return 0; }

void FileSystem::Append(const std::string& path, const FileStatus&, Reader&, uint64_t) {
  ThrowUnsupported(*this, path, "appends");
}

void FileSystem::Sync(const std::string&) {}

void FileSystem::MakeLink(const std::string& path, const std::string&) { ThrowUnsupported(*this, path, "links"); }

void FileSystem::Rename(const std::string& from, const std::string&) { ThrowUnsupported(*this, from, "renames"); }

void FileSystem::ReadExtended(const std::string& path, bool access_list, bool, Attributes&) {
  ThrowUnsupported(*this, path, access_list ? "access lists" : "extended attributes");
}

void FileSystem::SetAttributes(const std::string&, FileKind, const Attributes&) {}

std::vector<SnapshotChange> FileSystem::CompareSnapshots(const std::string& folder, const std::string&,
                                                         const std::string&) {
  ThrowUnsupported(*this, folder, "snapshots");
}

}  // namespace fulmar::store
