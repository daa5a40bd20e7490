#include "sql/served/select.h"

#include "sql/session/parsed_statement.h"

namespace fulmar::sql {

std::string PreparedKey(const ParsedStatement& statement) {
  // No key of a plain text starts with this byte.
  std::string key = "\xFC";
  for (size_t i = 0; i < statement.parameters.size(); ++i) {
    const Type type = statement.parameters[i];
    key +=
        fmt::format("{} {} {},", static_cast<int>(type.id), type.is_array, statement.parameter_sql_types[i].ToString());
  }
  return key + "\xFC" + std::get<action::Query>(statement.action).tree->query;
}

Served ServeSelect(SessionPlans& /*plans*/, const ServedRequest& /*request*/, const catalog::Snapshot& /*snapshot*/,
                   const ServedBudget& /*budget*/, ServedAnswer& /*answer*/) {
  return Served::kNo;
}

void LearnSelect(SessionPlans& /*plans*/, const ServedRequest& /*request*/) {}

std::string ExplainServing(SessionPlans& /*plans*/, std::string_view /*text*/) { return "Served: no"; }

}  // namespace fulmar::sql
