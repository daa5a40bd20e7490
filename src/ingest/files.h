#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "ingest/load_context.h"

namespace fulmar::ingest {

enum class FileFormat : uint8_t { kCsv, kJson, kParquet, kArrow };

struct InputFile {
  // The path as a literal for DuckDB's readers, which would take some of its characters for a pattern.
  std::string PathLiteral() const;

  // As the user knows it.
  std::string name;
  // A regular file that is not compressed and, if it is text, is in UTF-8.
  std::filesystem::path path;
  FileFormat format = FileFormat::kCsv;
};

// A new folder, which is removed with all that it holds.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& parent);
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& Path() const { return path_; }
  std::filesystem::path NewFile() { return path_ / std::to_string(files_++); }

 private:
  std::filesystem::path path_;
  size_t files_ = 0;
};

// The files on disk that a path or a pattern names, in order. Throws if there is none.
std::vector<std::string> ExpandPattern(const std::string& pattern, sql::Session& session);

// Expands the patterns. Pipes, compressed files and text in other encodings are copied to `scratch`, since each file
// is read more than once, by all threads.
std::vector<InputFile> PrepareFiles(const LoadContext& context, ScratchFolder& scratch);

// Throws, naming the line, if the file is not UTF-8.
void RequireUtf8(const InputFile& file);

}  // namespace fulmar::ingest
