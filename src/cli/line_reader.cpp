#include "cli/line_reader.h"

#include <histedit.h>

#include <cerrno>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "base/error.h"

namespace fulmar::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kHistoryEntries = 1000;

class StreamReader final : public LineReader {
 public:
  explicit StreamReader(std::FILE* stream) : stream_(stream) {}
  ~StreamReader() override { std::free(buffer_); }

  std::optional<std::string> Read(const char* /*prompt*/) override {
    const ssize_t length = getline(&buffer_, &capacity_, stream_);
    if (std::ferror(stream_) != 0 && errno != EINTR) {
      throw Error(sqlstate::kIoError, "can't read the input: {}", std::generic_category().message(errno));
    }
    return length < 0 ? std::nullopt : std::optional(std::string(buffer_, length));
  }

 private:
  std::FILE* stream_;
  char* buffer_ = nullptr;
  size_t capacity_ = 0;
};

// Empty if the user has no home.
fs::path HistoryFile() {
  if (const char* state = std::getenv("XDG_STATE_HOME"); state != nullptr && *state != '\0') {
    return fs::path(state) / "fulmar/history";
  }
  const char* home = std::getenv("HOME");
  return home == nullptr ? fs::path() : fs::path(home) / ".local/state/fulmar/history";
}

class TerminalReader final : public LineReader {
 public:
  TerminalReader() {
    std::setlocale(LC_CTYPE, "");  // The editor reads characters in the user's encoding.
    // The prompt goes to standard error, as all does that is not a result.
    editor_.reset(el_init("fulmar", stdin, stderr, stderr));
    HistEvent event{};
    history(history_.get(), &event, H_SETSIZE, kHistoryEntries);
    history(history_.get(), &event, H_SETUNIQUE, 1);
    history(history_.get(), &event, H_LOAD, history_file_.c_str());
    el_set(editor_.get(), EL_CLIENTDATA, this);
    el_set(editor_.get(), EL_PROMPT, Prompt);
    el_set(editor_.get(), EL_EDITOR, "emacs");
    el_set(editor_.get(), EL_HIST, history, history_.get());
    el_set(editor_.get(), EL_BIND, "^R", "em-inc-search-prev", nullptr);
    el_set(editor_.get(), EL_BIND, "^I", "ed-insert", nullptr);
  }

  std::optional<std::string> Read(const char* prompt) override {
    prompt_ = prompt;
    el_resize(editor_.get());
    int length = 0;
    const char* line = el_gets(editor_.get(), &length);
    if (line != nullptr && length > 0) return line;
    std::fputc('\n', stderr);
    return std::nullopt;
  }

  // A history that can't be saved still serves this shell.
  void Remember(const std::string& entry) override {
    HistEvent event{};
    history(history_.get(), &event, H_ENTER, entry.c_str());
    std::error_code ignored;
    fs::create_directories(history_file_.parent_path(), ignored);
    history(history_.get(), &event, H_SAVE, history_file_.c_str());
  }

 private:
  static char* Prompt(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return static_cast<TerminalReader*>(self)->prompt_.data();
  }

  fs::path history_file_ = HistoryFile();
  std::string prompt_;
  std::unique_ptr<History, decltype(&history_end)> history_{history_init(), history_end};
  std::unique_ptr<EditLine, decltype(&el_end)> editor_{nullptr, el_end};
};

}  // namespace

std::unique_ptr<LineReader> ReadStream(std::FILE* stream) { return std::make_unique<StreamReader>(stream); }

std::unique_ptr<LineReader> ReadTerminal() { return std::make_unique<TerminalReader>(); }

}  // namespace fulmar::cli
