#pragma once

#include <atomic>
#include <cstddef>
#include <optional>
#include <string>

#include "cli/client.h"
#include "cli/interrupt.h"
#include "cli/line_reader.h"

namespace fulmar::cli {

// Runs SQL as it is read. While it lives, Ctrl-C cancels the running statement. Its arguments outlive it.
class Shell {
 public:
  Shell(Client& client, ResultSink& sink, LineReader& input);

  // Each of these two stops at the first error, and throws it with the line that it is about.
  // The data of a COPY FROM STDIN is all of the input.
  void RunText(const std::string& sql);
  // The data of a COPY FROM STDIN is the lines that follow it, up to one that is "\.".
  void RunScript();

  // Prints errors and goes on, until the end of the input or \q.
  void Converse();

 private:
  std::optional<std::string> ReadLine(const char* prompt);
  std::optional<std::string> ReadStatements();
  void Run(const std::string& sql, size_t first_line, bool data_is_inline);
  void ThrowIfInterrupted() const;
  void CheckNothingIsUncommitted() const;

  Client& client_;
  ResultSink& sink_;
  LineReader& input_;
  size_t lines_read_ = 0;
  std::atomic<bool> is_running_ = false;
  std::atomic<bool> is_interrupted_ = false;
  InterruptHandler interrupt_handler_;
};

}  // namespace fulmar::cli
