#include "copy/distcp/paths.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/log.h"
#include "copy/finisher.h"
#include "store/bytes_reader.h"
#include "store/disk/disk.h"

namespace fulmar::copy::distcp {
store::Url Resolve(std::string_view text, const store::Url& home) {
  if (text.empty()) throw Error(sqlstate::kBadParameter, "a path can't be empty");
  const size_t colon = text.find(":/");
  if (colon != std::string_view::npos && colon < text.find('/')) {
    store::Url url = store::ParseUrl(text);
    if (url.scheme == home.scheme && url.authority.empty()) url.authority = home.authority;
    return url;
  }
  const std::filesystem::path path = std::filesystem::path(home.path) / text;
  return store::ParseUrl(fmt::format("{}://{}{}", home.scheme, home.authority, path.string()));
}

std::string Qualified(const store::Url& url) {
  if (url.scheme == "file") return "file:" + url.path;
  return fmt::format("{}://{}{}", url.scheme == "s3" ? "s3a" : url.scheme, url.authority, url.path);
}

bool IsRaw(const store::Url& url) { return store::IsWithin(url.path, "/.reserved/raw"); }

std::vector<std::string> LinesOf(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<std::string> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    if (end > 0) lines.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

store::Url WithPath(store::Url url, std::string path) {
  url.path = std::move(path);
  return url;
}

store::Url Under(const store::Url& folder, std::string_view relative) {
  if (relative.starts_with('/')) relative.remove_prefix(1);
  return relative.empty() ? folder : WithPath(folder, store::JoinPath(folder.path, relative));
}

std::optional<store::FileStatus> Files::Stat(const store::Url& url) {
  return store::StatThroughLinks(Of(url), url.path);
}

std::vector<store::FileStatus> Files::List(const store::Url& folder) {
  std::vector<store::FileStatus> entries = ListWhole(Of(folder), folder.path);
  for (const store::FileStatus& entry : entries) {
    if (!IsSafeName(entry.name)) {
      throw Error(sqlstate::kBadData, "{} holds an entry named \"{}\", which is not safe to use", ToString(folder),
                  entry.name);
    }
  }
  return entries;
}

std::vector<store::FileStatus> Files::ListSources(const store::Url& folder) {
  std::vector<store::FileStatus> sources;
  for (store::FileStatus& entry : List(folder)) {
    const store::Url url = Under(folder, entry.name);
    auto status = entry.kind == store::FileKind::kLink ? Stat(url) : std::move(entry);
    if (!status) {
      Log(LogLevel::kWarning, "{} is a link that leads nowhere", ToString(url));
    } else if (!status->name.starts_with(store::kTemporaryPrefix)) {
      sources.push_back(std::move(*status));
    }
  }
  return sources;
}

void Files::Remove(const store::Url& url, store::FileKind kind) {
  if (kind == store::FileKind::kFolder) {
    Of(url).RemoveFolder(url.path);
  } else {
    Of(url).RemoveFiles({&url.path, 1});
  }
}

std::string Files::ReadFile(const store::Url& url) {
  const auto status = Stat(url);
  if (!status || status->kind != store::FileKind::kFile) {
    throw Error(sqlstate::kUndefinedFile, "there is no file {}", ToString(url));
  }
  const auto reader = Of(url).Open(url.path, *status, 0, status->size);
  std::string bytes(status->size, '\0');
  std::span<char> rest = bytes;
  while (const size_t size = rest.empty() ? 0 : reader->Read(rest)) rest = rest.subspan(size);
  return bytes;
}

void Files::WriteFile(const store::Url& url, std::string_view bytes) {
  store::FileSystem& files = Of(url);
  if (files.Can().has_folders) files.MakeFolder(std::string(store::ParentOf(url.path)));
  store::Upload upload{.path = url.path, .size = bytes.size(), .part_bytes = std::max<uint64_t>(bytes.size(), 1)};
  files.BeginUpload(upload);
  try {
    store::BytesReader reader(bytes);
    const store::Part part = files.WritePart(upload, 0, reader);
    files.Commit(upload, {&part, 1});
  } catch (const Error&) {
    files.Abort(upload);
    throw;
  }
  files.Sync(url.path);
}

}  // namespace fulmar::copy::distcp
