#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

// DuckDB's readers count records. People look for lines, which blank lines and quoted line breaks put out of step.
namespace fulmar::ingest {

// Reads the lines of a file, which end in LF, CRLF or CR.
class LineReader {
 public:
  explicit LineReader(const std::filesystem::path& path) : file_(path, std::ios::binary) {}

  // False at the end of the file.
  bool Next();
  // Moves to the next line that holds anything but these characters.
  bool NextWithout(std::string_view blanks);
  void Skip(uint64_t lines);

  // The current line, from 1, and its first megabyte, without a byte-order mark.
  uint64_t Number() const { return number_; }
  const std::string& Text() const { return text_; }
  uint64_t BytesRead() const { return bytes_read_; }

 private:
  std::ifstream file_;
  std::string text_;
  uint64_t number_ = 0;
  uint64_t bytes_read_ = 0;
};

// Copies a file with each CRLF and CR turned into LF.
void CopyWithUnixLineEnds(const std::filesystem::path& source, const std::filesystem::path& target);

}  // namespace fulmar::ingest
