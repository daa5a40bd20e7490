#include "ingest/lines.h"

#include "base/error.h"

namespace fulmar::ingest {
namespace {

constexpr size_t kMaxKeptBytes = 1 << 20;
constexpr std::string_view kByteOrderMark = "\uFEFF";
constexpr int kEnd = std::char_traits<char>::eof();

}  // namespace

bool LineReader::Next() {
  std::streambuf& input = *file_.rdbuf();
  text_.clear();
  if (input.sgetc() == kEnd) return false;
  for (int letter = input.sbumpc(); letter != kEnd; letter = input.sbumpc()) {
    ++bytes_read_;
    if (letter == '\r' && input.sgetc() == '\n') continue;
    if (letter == '\r' || letter == '\n') break;
    if (text_.size() < kMaxKeptBytes) text_ += static_cast<char>(letter);
  }
  if (++number_ == 1 && text_.starts_with(kByteOrderMark)) text_.erase(0, kByteOrderMark.size());
  return true;
}

bool LineReader::NextWithout(std::string_view blanks) {
  while (Next()) {
    if (text_.find_first_not_of(blanks) != std::string::npos) return true;
  }
  return false;
}

void LineReader::Skip(uint64_t lines) {
  while (lines > 0 && Next()) --lines;
}

void CopyWithUnixLineEnds(const std::filesystem::path& source, const std::filesystem::path& target) {
  std::ifstream file(source, std::ios::binary);
  std::ofstream output(target, std::ios::binary);
  std::streambuf& input = *file.rdbuf();
  for (int letter = input.sbumpc(); letter != kEnd; letter = input.sbumpc()) {
    if (letter != '\r' || input.sgetc() != '\n') output.put(letter == '\r' ? '\n' : static_cast<char>(letter));
  }
  output.close();
  if (!file || !output) throw Error(sqlstate::kIoError, "can't copy {} to {}", source.string(), target.string());
}

}  // namespace fulmar::ingest
