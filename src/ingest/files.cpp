#include "ingest/files.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <system_error>
#include <utility>

#include "ingest/arrow_files.h"
#include "ingest/transcoder.h"

namespace fulmar::ingest {
namespace {

namespace fs = std::filesystem;

constexpr auto kFormats = std::to_array<std::pair<std::string_view, FileFormat>>({
    {"csv", FileFormat::kCsv},
    {"tsv", FileFormat::kCsv},
    {"tab", FileFormat::kCsv},
    {"psv", FileFormat::kCsv},
    {"txt", FileFormat::kCsv},
    {"json", FileFormat::kJson},
    {"jsonl", FileFormat::kJson},
    {"ndjson", FileFormat::kJson},
    {"parquet", FileFormat::kParquet},
    {"pq", FileFormat::kParquet},
    {"arrow", FileFormat::kArrow},
    {"arrows", FileFormat::kArrow},
    {"feather", FileFormat::kArrow},
    {"ipc", FileFormat::kArrow},
});

// In lower case, without its point.
std::string ExtensionOf(const fs::path& path) { return AsciiLower(path.extension().string()).erase(0, 1); }

Compression CompressionOf(const std::string& name) {
  const std::string extension = ExtensionOf(name);
  if (extension == "gz" || extension == "gzip") return Compression::kGzip;
  return extension == "zst" || extension == "zstd" ? Compression::kZstd : Compression::kNone;
}

FileFormat FormatOf(const std::string& name, const LoadOptions& options) {
  const fs::path plain = CompressionOf(name) == Compression::kNone ? fs::path(name) : fs::path(name).stem();
  const std::string format = options.format.empty() ? ExtensionOf(plain) : options.format;
  for (const auto& [known, file_format] : kFormats) {
    if (known == format) return file_format;
  }
  throw Error(sqlstate::kBadParameter, "{}: its name doesn't tell its format; give --format", name);
}

void Unpack(const InputFile& file, const std::string& encoding, const fs::path& target, const LoadObserver& observer) {
  std::optional<Transcoder> transcoder;
  if (!encoding.empty()) transcoder.emplace(encoding);
  std::ofstream output(target, std::ios::binary);
  const auto require_written = [&] {
    if (output) return;
    throw Error(sqlstate::kIoError, "can't write {}: {}", target.string(), std::generic_category().message(errno));
  };
  ReadPieces(file.path, CompressionOf(file.name), [&](std::string_view piece) {
    if (observer.IsCancelled()) throw Error(sqlstate::kCancelled, "cancelled");
    output << (transcoder ? transcoder->Convert(piece) : piece);
    require_written();
  });
  if (transcoder) transcoder->Finish();
  output.close();
  require_written();
}

void Prepare(InputFile& file, const LoadContext& context, ScratchFolder& scratch) {
  const bool is_text = file.format == FileFormat::kCsv || file.format == FileFormat::kJson;
  const std::string encoding = is_text ? context.options.encoding : "";
  if (!encoding.empty() || CompressionOf(file.name) != Compression::kNone || !fs::is_regular_file(file.path)) {
    context.observer.Stage("unpacking " + file.name);
    const fs::path unpacked = scratch.NewFile();
    Unpack(file, encoding, unpacked, context.observer);
    file.path = unpacked;
  }
  if (!std::ifstream(file.path)) throw Error(sqlstate::kIoError, "{}", std::generic_category().message(errno));
  if (fs::file_size(file.path) == 0) throw Error(sqlstate::kBadData, "the file is empty");
}

}  // namespace

std::string InputFile::PathLiteral() const {
  std::string pattern = path.is_absolute() ? "" : "./";
  for (const char letter : path.string()) {
    const bool is_wildcard = letter == '*' || letter == '?' || letter == '[';
    pattern += is_wildcard ? std::string{'[', letter, ']'} : std::string{letter};
  }
  return sql::QuoteLiteral(pattern);
}

ScratchFolder::ScratchFolder(const fs::path& parent) {
  std::string name = parent / "fulmar-load-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw Error(sqlstate::kIoError, "can't make a folder in {}: {}", parent.string(),
                std::generic_category().message(errno));
  }
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<std::string> ExpandPattern(const std::string& pattern, sql::Session& session) {
  std::error_code ignored;
  if (fs::is_directory(pattern, ignored)) {
    throw Error(sqlstate::kBadParameter, "{} is a folder; name its files, as in '{}'", pattern,
                (fs::path(pattern) / "*.csv").string());
  }
  if (pattern == "-" || fs::exists(pattern, ignored)) return {pattern};
  if (pattern.find_first_of("*?[") == std::string::npos || pattern.find("://") != std::string::npos) {
    throw Error(sqlstate::kUndefinedFile, "{}: no such file", pattern);
  }
  std::vector<std::string> names;
  for (const sql::Value& name :
       session.Query(fmt::format("FROM glob({}) ORDER BY 1", sql::QuoteLiteral(pattern))).values) {
    names.push_back(name.As<std::string>());
  }
  if (names.empty()) throw Error(sqlstate::kUndefinedFile, "no file matches {}", pattern);
  return names;
}

std::vector<InputFile> PrepareFiles(const LoadContext& context, ScratchFolder& scratch) {
  std::vector<InputFile> files;
  for (const std::string& pattern : context.options.files) {
    for (const std::string& match : ExpandPattern(pattern, context.session)) {
      const std::string name = context.options.is_upload ? "the body" : match == "-" ? "standard input" : match;
      files.push_back({name, match == "-" ? "/dev/stdin" : match, FormatOf(name, context.options)});
    }
  }
  for (InputFile& file : files) {
    try {
      Prepare(file, context, scratch);
    } catch (const Error& error) {
      throw InFile(file.name, error);
    }
  }
  return files;
}

void RequireUtf8(const InputFile& file) {
  Transcoder transcoder("UTF-8");
  try {
    ReadPieces(file.path, Compression::kNone, [&](std::string_view piece) { transcoder.Convert(piece); });
    transcoder.Finish();
  } catch (const Error& error) {
    throw InFile(file.name, error);
  }
}

}  // namespace fulmar::ingest
