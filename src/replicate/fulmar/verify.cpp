#include "replicate/fulmar/verify.h"

#include <future>
#include <map>

#include "store/errors.h"

namespace fulmar::replicate {
namespace {

using table::replica::Listed;
using table::replica::Name;

// Empty if they are equal.
std::string CompareRows(ServerClient& source, ServerClient& target, const Name& table) {
  const std::string query = fmt::format("SELECT count(*), sum(hash(*COLUMNS(*)))::VARCHAR FROM {}.{}",
                                        QuoteName(table.schema), QuoteName(table.name));
  try {
    auto of_target = std::async(std::launch::async, [&] { return target.Sql(query); });
    const auto expected = source.Sql(query).at(0);
    const auto found = of_target.get().at(0);
    if (expected == found) return "";
    if (expected.at(0) == found.at(0)) return "its rows have other values";
    return fmt::format("it has {} rows on the source, and {} on the target", expected[0].value(), found[0].value());
  } catch (const Error& error) {
    if (error.State() == store::kUnavailable || error.State() == sqlstate::kCancelled) throw;
    return fmt::format("it can't be read: {}", error.what());
  }
}

}  // namespace

void VerifyServers(ServerClient& source, ServerClient& target, const std::vector<std::string>& patterns,
                   const std::function<void(const Difference&)>& report) {
  std::map<Name, Listed> unmatched;
  for (const Listed& object : target.Call(table::replica::List{patterns})) unmatched.emplace(object.name, object);
  for (const Listed& object : source.Call(table::replica::List{patterns})) {
    const auto own = unmatched.extract(object.name);
    if (!own) {
      report({object.name.Text(), "the target lacks it"});
    } else if (!object.name.name.empty() && own.mapped().definition_hash != object.definition_hash) {
      report({object.name.Text(), "it has another definition"});
    } else if (const std::string what = object.is_table ? CompareRows(source, target, object.name) : "";
               !what.empty()) {
      report({object.name.Text(), what});
    }
  }
  for (const auto& [name, object] : unmatched) {
    if (object.is_replica) report({name.Text(), "the source lacks it"});
  }
}

}  // namespace fulmar::replicate
