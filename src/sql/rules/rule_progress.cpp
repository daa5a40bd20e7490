#include "sql/rules/rule_progress.h"

#include <fmt/ranges.h>

#include <sstream>

#include "format/hash.h"
#include "sql/rules/rule_time.h"

namespace fulmar::sql {
namespace {

constexpr int kVersion = 1;

uint64_t Fingerprint(const catalog::TableDefinition& table) {
  std::string text;
  for (const auto& [name, value] : table.rules) text += fmt::format("{} {} {}\n", name, value.size(), value);
  for (const auto& column : table.columns)
    text += fmt::format("{} {} {}\n", column.id, column.name.size(), column.name);
  return format::HashBytes(text);
}

}  // namespace

RuleProgress::RuleProgress(const catalog::TableDefinition& table, size_t tiers)
    : fingerprint(Fingerprint(table)), expiry(kBeforeAllTime), tier_ends(tiers, kBeforeAllTime) {}

std::string RuleProgress::Encode() const {
  return fmt::format("{} {} {} {} {}", kVersion, fingerprint, expiry, fmt::join(tier_ends, " "),
                     fmt::join(tablets, " "));
}

void RuleProgress::Decode(const std::string& text) {
  std::istringstream numbers(text);
  int version = 0;
  uint64_t stored_fingerprint = 0;
  if (!(numbers >> version >> stored_fingerprint) || version != kVersion || stored_fingerprint != fingerprint) return;
  numbers >> expiry;
  for (int64_t& end : tier_ends) numbers >> end;
  for (catalog::TabletId id = 0; numbers >> id;) tablets.push_back(id);
}

}  // namespace fulmar::sql
