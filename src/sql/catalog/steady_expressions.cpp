#include "sql/catalog/steady_expressions.h"

#include <duckdb/common/type_visitor.hpp>
#include <duckdb/main/client_config.hpp>
#include <duckdb/main/client_context.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>

namespace fulmar::sql {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ExpressionIterator;
using duckdb::LogicalTypeId;

// Goes around SET, which a locked configuration refuses.
void Configure(duckdb::ClientContext& context, const char* setting, const std::string& value) {
  duckdb::ExtensionOption option;
  if (!duckdb::DBConfig::GetConfig(context).TryGetExtensionOption(setting, option)) return;
  context.config.user_settings.SetUserSetting(option.setting_index.GetIndex(), duckdb::Value(value));
}

// DuckDB calls these consistent, though they read the clock or change with a release.
bool CallsUnsteadyFunction(const Expression& expression) {
  bool found = false;
  if (expression.GetExpressionClass() == ExpressionClass::BOUND_FUNCTION) {
    const auto& call = expression.Cast<duckdb::BoundFunctionExpression>();
    const auto& name = call.Function().GetName();
    found = name == "current_localtime" || name == "current_localtimestamp" || name == "version" ||
            (name == "age" && call.GetChildren().size() == 1);
  }
  ExpressionIterator::EnumerateChildren(expression,
                                        [&](const Expression& child) { found |= CallsUnsteadyFunction(child); });
  return found;
}

}  // namespace

void FixTimeZone(duckdb::ClientContext& context, const std::string& time_zone) {
  Configure(context, "TimeZone", time_zone);
  Configure(context, "Calendar", "gregorian");
}

bool MentionsTimeZone(const Expression& expression) {
  bool found = duckdb::TypeVisitor::Contains(expression.GetReturnType(), [](const duckdb::LogicalType& type) {
    return type.id() == LogicalTypeId::TIMESTAMP_TZ || type.id() == LogicalTypeId::TIMESTAMP_TZ_NS ||
           type.id() == LogicalTypeId::TIME_TZ;
  });
  ExpressionIterator::EnumerateChildren(expression, [&](const Expression& child) { found |= MentionsTimeZone(child); });
  return found;
}

bool IsSteady(const Expression& expression) {
  return !expression.IsVolatile() && expression.IsConsistent() && !CallsUnsteadyFunction(expression);
}

}  // namespace fulmar::sql
