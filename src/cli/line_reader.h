#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>

namespace fulmar::cli {

// Lines of input, from a file or from a person.
class LineReader {
 public:
  virtual ~LineReader() = default;

  // The next line with its newline, if it has one. Returns nothing at the end, and when a signal interrupts the wait.
  virtual std::optional<std::string> Read(const char* prompt) = 0;

  // Adds an entry to the history, if one is kept.
  virtual void Remember(const std::string& /*entry*/) {}
};

// The stream outlives the reader.
std::unique_ptr<LineReader> ReadStream(std::FILE* stream);

// With editing, and a history that is kept in $XDG_STATE_HOME/fulmar.
std::unique_ptr<LineReader> ReadTerminal();

}  // namespace fulmar::cli
