#pragma once

#include <iconv.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace fulmar::ingest {

// Turns a stream of text in a named encoding into UTF-8. An error gives the line of the first byte that is not valid.
class Transcoder {
 public:
  explicit Transcoder(std::string encoding);
  ~Transcoder();
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;

  // A piece may end within a character. The result lasts until the next call.
  std::string_view Convert(std::string_view piece);
  void Finish() const;

 private:
  [[noreturn]] void Refuse() const;

  std::string encoding_;
  iconv_t converter_;
  std::string input_;
  std::string output_;
  uint64_t line_ = 1;
};

}  // namespace fulmar::ingest
