#include "store/hdfs/webhdfs_calls.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "store/errors.h"

namespace fulmar::store {
namespace {

std::string Octal(uint32_t permissions) { return fmt::format("{:o}", permissions & kHdfsPermissionBits); }

WebHdfsParameters ParametersOf(const NewPermissions& permissions) {
  WebHdfsParameters parameters{{"permission", Octal(permissions.masked)}};
  if (permissions.unmasked) parameters.emplace_back("unmaskedpermission", Octal(*permissions.unmasked));
  return parameters;
}

std::string ReadExactly(Reader& reader, size_t size, const std::string& target) {
  std::string bytes(std::max<size_t>(size, 1), '\0');
  size_t filled = 0;
  // Even the reader of an empty file is asked once, since it has its check to make.
  do {
    const size_t count = reader.Read(std::span(bytes).subspan(filled));
    if (count == 0) break;
    filled += count;
  } while (filled < size);
  if (filled != size) throw Error(kFileChanged, "the source of {} is not of the size that was expected", target);
  bytes.resize(size);
  return bytes;
}

}  // namespace

HdfsStatus WebHdfsCalls::AskStatus(const std::string& path) {
  return ParseStatus(client_.Call({"GET", "GETFILESTATUS", path}));
}

ListingPage WebHdfsCalls::List(const std::string& folder, const std::string& after) {
  WebHdfsRequest request{"GET", "LISTSTATUS_BATCH", folder};
  if (!after.empty()) request.parameters = {{"startafter", after}};
  return ParseListing(client_.Call(request));
}

bool WebHdfsCalls::MakeFolder(const std::string& path, const NewPermissions& permissions) {
  return ParseBoolean(client_.Call({"PUT", "MKDIRS", path, ParametersOf(permissions)}));
}

bool WebHdfsCalls::Remove(const std::string& path, Removal removal) {
  return ParseBoolean(client_.Call({.method = "DELETE",
                                    .operation = "DELETE",
                                    .path = path,
                                    .parameters = {{"recursive", removal == Removal::kFile ? "false" : "true"}},
                                    .is_cleanup = removal == Removal::kCleanup}));
}

void WebHdfsCalls::Rename(const std::string& from, const std::string& to, bool may_replace) {
  // Without an option, a folder at `to` would take the source in, and a refusal would give no reason.
  client_.Call({"PUT", "RENAME", from, {{"destination", to}, {"renameoptions", may_replace ? "OVERWRITE" : "NONE"}}});
}

void WebHdfsCalls::Concatenate(const std::string& target, std::span<const std::string> sources) {
  if (target.find(',') != std::string::npos) {
    throw Error(sqlstate::kBadParameter, "WebHDFS would take the comma in {} to part names", client_.UrlOf(target));
  }
  client_.Call({"POST", "CONCAT", target, {{"sources", fmt::format("{}", fmt::join(sources, ","))}}});
}

void WebHdfsCalls::SetTimes(const std::string& path, int64_t modified_ms, int64_t accessed_ms) {
  const WebHdfsParameters times{{"modificationtime", std::to_string(modified_ms)},
                                {"accesstime", std::to_string(accessed_ms)}};
  client_.Call({"PUT", "SETTIMES", path, times});
}

void WebHdfsCalls::SetOwner(const std::string& path, const std::string& owner, const std::string& group) {
  WebHdfsRequest request{"PUT", "SETOWNER", path};
  if (!owner.empty()) request.parameters.emplace_back("owner", owner);
  if (!group.empty()) request.parameters.emplace_back("group", group);
  client_.Call(request);
}

void WebHdfsCalls::SetPermissions(const std::string& path, uint32_t permissions) {
  client_.Call({"PUT", "SETPERMISSION", path, {{"permission", Octal(permissions)}}});
}

HdfsChecksum WebHdfsCalls::Checksum(const std::string& path) {
  try {
    return ParseChecksum(client_.CallDataNode({"GET", "GETFILECHECKSUM", path}));
  } catch (const Error& error) {
    // HDFS has none for a file that was joined from files with different checksums, and fails in several ways.
    if (error.State() != sqlstate::kIoError && error.State() != sqlstate::kUnsupported) throw;
    return {};
  }
}

std::vector<uint64_t> WebHdfsCalls::BlockSizes(const std::string& path) {
  return ParseBlockSizes(client_.Call({"GET", "GET_BLOCK_LOCATIONS", path}));
}

std::unique_ptr<ByteStream> WebHdfsCalls::Read(const std::string& path, uint64_t offset, uint64_t size) {
  std::unique_ptr<HttpResponse> response =
      client_.Download({.method = "GET",
                        .operation = "OPEN",
                        .path = path,
                        .parameters = {{"offset", std::to_string(offset)}, {"length", std::to_string(size)}},
                        .size = size});
  if (const auto length = response->Header("Content-Length"); length && length != std::to_string(size)) {
    throw Error(kUnavailable, "{} gave {} bytes for {}", client_.UrlOf(path), *length, size);
  }
  return response;
}

void WebHdfsCalls::Write(const NewFile& file, Reader& bytes, uint64_t size) {
  const bool is_small = size <= kSmallTransferBytes;
  const std::string held = is_small ? ReadExactly(bytes, size, client_.UrlOf(file.path)) : "";
  WebHdfsRequest request{"PUT", "CREATE", file.path, ParametersOf(file.permissions), held};
  WebHdfsParameters& parameters = request.parameters;
  parameters.insert(
      parameters.end(),
      {{"overwrite", "true"}, {"createparent", "false"}, {"blocksize", std::to_string(file.block_bytes)}});
  if (file.replication) parameters.emplace_back("replication", std::to_string(*file.replication));
  client_.CallDataNode(request);
  if (is_small) return;
  // The stream may only replace the empty file. If it breaks off, it then can't make one after Abort has cleaned up.
  parameters.emplace_back("createflag", "OVERWRITE");
  request.stream = &bytes;
  request.size = size;
  client_.CallDataNode(request);
}

}  // namespace fulmar::store
