#include "sql/distributed/settings.h"

#include <fmt/ranges.h>

#include <duckdb/main/config.hpp>

#include "sql/errors.h"

namespace fulmar::sql::distributed {
namespace {

constexpr const char* kShardRows = "shard_rows";
constexpr uint64_t kDefaultShardRows = 100'000;

// The words are in the order of the setting's enumeration, and the first is the default.
template <size_t kCount>
struct Choice {
  const char* name;
  const char* description;
  std::array<std::string_view, kCount> words;
};

constexpr Choice<3> kDistribution{"distribution", "Whether data servers run queries", {"auto", "on", "off"}};
constexpr Choice<6> kJoinStrategy{"join_strategy",
                                  "How a cluster joins, wherever that is possible",
                                  {"auto", "broadcast", "copartitioned", "shuffle", "pipelined", "lookup"}};
constexpr Choice<3> kPriority{"priority", "Which threads of data servers run queries", {"auto", "high", "low"}};
constexpr Choice<2> kHedging{"hedging", "Whether a slow data server's work is also sent to another", {"on", "off"}};

template <const auto& kChoice>
void Add(duckdb::DBConfig& config) {
  const auto normalise = [](duckdb::ClientContext& /*context*/, duckdb::SetScope /*scope*/, duckdb::Value& value) {
    std::string word = duckdb::StringUtil::Lower(value.ToString());
    std::erase_if(word, [](char letter) { return letter == '-' || letter == '_'; });
    if (word == "true" || word == "false") word = word == "true" ? "on" : "off";
    if (std::ranges::count(kChoice.words, word) == 0) {
      ThrowForDuckDb(Error(sqlstate::kBadParameter, "{} must be one of {}, not '{}'", kChoice.name,
                           fmt::to_string(fmt::join(kChoice.words, ", ")), value.ToString()));
    }
    value = duckdb::Value(word);
  };
  config.AddExtensionOption(kChoice.name, kChoice.description, duckdb::LogicalType::VARCHAR,
                            duckdb::Value(std::string(kChoice.words[0])), normalise);
}

void CheckShardRows(duckdb::ClientContext& /*context*/, duckdb::SetScope /*scope*/, duckdb::Value& value) {
  if (value.IsNull() || value.GetValue<uint32_t>() == 0) {
    ThrowForDuckDb(Error(sqlstate::kBadParameter, "{} must be at least 1", kShardRows));
  }
}

duckdb::Value Current(duckdb::ClientContext& context, const char* name) {
  duckdb::Value value;
  context.TryGetCurrentSetting(name, value);
  return value;
}

template <size_t kCount>
size_t Chosen(duckdb::ClientContext& context, const Choice<kCount>& choice) {
  return std::ranges::find(choice.words, Current(context, choice.name).ToString()) - choice.words.begin();
}

}  // namespace

void Settings::Register(duckdb::DBConfig& config) {
  Add<kDistribution>(config);
  Add<kJoinStrategy>(config);
  Add<kPriority>(config);
  Add<kHedging>(config);
  config.AddExtensionOption(kShardRows, "The fewest rows that are worth another data server",
                            duckdb::LogicalType::UINTEGER, duckdb::Value::UINTEGER(kDefaultShardRows), CheckShardRows);
}

Settings Settings::Of(duckdb::ClientContext& context) {
  return {.distribution = static_cast<Use>(Chosen(context, kDistribution)),
          .join_strategy = static_cast<JoinStrategy>(Chosen(context, kJoinStrategy)),
          .priority = static_cast<Urgency>(Chosen(context, kPriority)),
          .hedging = Chosen(context, kHedging) == 0,
          .shard_rows = Current(context, kShardRows).GetValue<uint32_t>()};
}

std::string_view NameOf(JoinStrategy strategy) { return kJoinStrategy.words.at(static_cast<size_t>(strategy)); }

}  // namespace fulmar::sql::distributed
