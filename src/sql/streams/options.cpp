#include "sql/streams/options.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <initializer_list>
#include <optional>
#include <utility>

#include "base/error.h"
#include "sql/load/spelling.h"

namespace fulmar::sql {
namespace {

constexpr size_t kLongestTopicName = 249;
constexpr size_t kLeastBatchBytes = 1024;
constexpr size_t kMostBatchBytes = size_t{256} << 20;
constexpr size_t kMostBatchMilliseconds = 600'000;

// Each Take removes the option that it reads.
class OptionReader {
 public:
  explicit OptionReader(Properties& options) : options_(options) {}

  std::optional<std::string> Take(const std::string& name) {
    auto option = options_.extract(name);
    return option ? std::optional(std::move(option.mapped())) : std::nullopt;
  }

  template <typename Choice>
  void TakeChoice(const std::string& name, std::initializer_list<std::pair<std::string_view, Choice>> choices,
                  Choice& chosen) {
    const auto text = Take(name);
    if (!text) return;
    std::string words;
    for (const auto& [word, choice] : choices) {
      if (EqualsIgnoringCase(*text, word)) {
        chosen = choice;
        return;
      }
      words += fmt::format("{}'{}'", words.empty() ? "" : " or ", word);
    }
    throw Error(sqlstate::kBadParameter, "the option \"{}\" must be {}", name, words);
  }

  size_t TakeNumber(const std::string& name, size_t least, size_t most, size_t number) {
    const auto text = Take(name);
    if (!text) return number;
    const auto [end, fault] = std::from_chars(text->data(), text->data() + text->size(), number);
    if (fault != std::errc() || end != text->data() + text->size() || number < least || number > most) {
      throw Error(sqlstate::kBadParameter, "the option \"{}\" must be a whole number from {} to {}", name, least, most);
    }
    return number;
  }

  void TakeCharacter(const std::string& name, char& character) {
    const auto text = Take(name);
    if (!text) return;
    if (*text != "\\t" && (text->size() != 1 || *text == "\n" || *text == "\r")) {
      throw Error(sqlstate::kBadParameter, "the option \"{}\" must be one ASCII character that doesn't end a line",
                  name);
    }
    character = text->size() == 1 ? text->front() : '\t';
  }

 private:
  Properties& options_;
};

std::string ReadTopic(OptionReader& reader) {
  const auto topic = reader.Take("topic");
  if (!topic) throw Error(sqlstate::kBadParameter, "a stream needs the option \"topic\"");
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-'; };
  if (topic->empty() || topic->size() > kLongestTopicName || !std::ranges::all_of(*topic, is_allowed)) {
    throw Error(sqlstate::kBadParameter,
                "the name of a topic has 1 to {} letters, digits, dots, underscores or hyphens", kLongestTopicName);
  }
  return *topic;
}

void ReadFormat(Properties& options, StreamOptions& read) {
  OptionReader reader(options);
  reader.TakeChoice("format", {{"json", true}, {"csv", false}}, read.is_json);
  read.date_format = reader.Take("date_format").value_or("");
  for (const char* name : {"delimiter", "quote", "null", "decimal_mark"}) {
    if (read.is_json && options.contains(name)) {
      throw Error(sqlstate::kBadParameter, "the option \"{}\" needs format = 'csv'", name);
    }
  }
  reader.TakeCharacter("delimiter", read.delimiter);
  reader.TakeCharacter("quote", read.quote);
  if (read.delimiter == read.quote) throw Error(sqlstate::kBadParameter, "the delimiter and the quote must differ");
  read.null_text = reader.Take("null").value_or("");
  reader.TakeChoice("decimal_mark", {{"point", false}, {"comma", true}}, read.has_decimal_comma);
}

}  // namespace

StreamOptions StreamOptions::Read(Properties options) {
  OptionReader reader(options);
  StreamOptions read{.topic = ReadTopic(reader)};
  ReadFormat(options, read);
  reader.TakeChoice(
      "tombstones",
      {{"skip", TombstoneRule::kSkip}, {"delete", TombstoneRule::kDelete}, {"error", TombstoneRule::kReject}},
      read.tombstones);
  reader.TakeChoice("auto.offset.reset",
                    {{"error", std::optional<TopicEnd>()},
                     {"earliest", std::optional(TopicEnd::kEarliest)},
                     {"latest", std::optional(TopicEnd::kLatest)}},
                    read.reset);
  read.start = read.reset.value_or(TopicEnd::kEarliest);
  reader.TakeChoice("start", {{"earliest", TopicEnd::kEarliest}, {"latest", TopicEnd::kLatest}}, read.start);
  read.batch_bytes = reader.TakeNumber("batch_bytes", kLeastBatchBytes, kMostBatchBytes, read.batch_bytes);
  read.batch_time =
      std::chrono::milliseconds(reader.TakeNumber("batch_ms", 0, kMostBatchMilliseconds, read.batch_time.count()));
  // It is resolved when it is given, and kept in the definition.
  reader.Take("error_table");
  read.client = std::move(options);
  return read;
}

}  // namespace fulmar::sql
