#include "sql/served/select.h"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/common/string_util.hpp>
#include <duckdb/common/types/timestamp.hpp>

#include "sql/catalog/attach.h"
#include "sql/catalog/table_access.h"
#include "sql/served/select_plan.h"
#include "sql/session/parsed_statement.h"

namespace fulmar::sql {
namespace {

using served::SelectPlan;

// No key of a plain text has this byte.
constexpr char kPreparedMark = '\xFC';

// What a request's own key finds, when there are plans for several values of some of its literals or parameters.
struct Variants final : CachedPlan {
  explicit Variants(std::vector<served::Pin> pinned) : pins(std::move(pinned)) {}

  std::vector<served::Pin> pins;
};

struct NotServed final : CachedPlan {};

// Passes over spaces, and over comments as a LiftedText leaves them.
std::string_view FromFirstToken(std::string_view key) {
  while (!key.empty()) {
    if (duckdb::StringUtil::CharacterIsSpace(key.front())) {
      key.remove_prefix(1);
    } else if (key.starts_with("--") || key.starts_with("/**/")) {
      key.remove_prefix(key.front() == '-' ? 2 : 4);
    } else {
      break;
    }
  }
  return key;
}

bool MayBeServed(const ServedRequest& request) {
  if (request.key.size() > PlanCache::kMaxKeyBytes) return false;
  if (const ParsedStatement* prepared = request.prepared) {
    return !prepared->copy && request.values.size() == prepared->parameters.size() &&
           std::get<action::Query>(prepared->action).tree->type == duckdb::StatementType::SELECT_STATEMENT &&
           std::ranges::none_of(request.values, &Value::IsNull);
  }
  const std::string_view text = FromFirstToken(request.key);
  return std::ranges::any_of(
      std::array<std::string_view, 4>{"select", "with", "from", "("}, [&](std::string_view word) {
        const auto lower = [](char letter) { return duckdb::StringUtil::CharacterToLower(letter); };
        return std::ranges::equal(text.substr(0, word.size()), word, {}, lower);
      });
}

// Nothing if a value is not one of its type, or is too long.
std::optional<std::string> KeyOfVariant(SessionPlans& plans, const ServedRequest& request,
                                        std::span<const served::Pin> pins) {
  try {
    std::string key = served::PinnedKey(plans.Context(), request, pins);
    return key.size() <= PlanCache::kMaxKeyBytes ? std::optional(std::move(key)) : std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::shared_ptr<const catalog::Snapshot> SnapshotOf(duckdb::ClientContext& context) {
  return TransactionOf(context, duckdb::Catalog::GetCatalog(context, kDatabaseName)).Current();
}

}  // namespace

std::string PreparedKey(const ParsedStatement& statement) {
  std::string key(1, kPreparedMark);
  for (size_t i = 0; i < statement.parameters.size(); ++i) {
    const Type type = statement.parameters[i];
    key +=
        fmt::format("{} {} {},", static_cast<int>(type.id), type.is_array, statement.parameter_sql_types[i].ToString());
  }
  return key + kPreparedMark + std::get<action::Query>(statement.action).tree->query;
}

Served ServeSelect(SessionPlans& plans, const ServedRequest& request, const catalog::Snapshot& snapshot,
                   const ServedBudget& budget, ServedAnswer& answer) {
  if (!MayBeServed(request) || !plans.IsEnabled()) return Served::kNo;
  const CachedPlan* found = plans.Find(request.key, snapshot);
  std::optional<std::string> key;
  if (found != nullptr && typeid(*found) == typeid(Variants)) {
    key = KeyOfVariant(plans, request, static_cast<const Variants*>(found)->pins);
    if (!key) return Served::kNo;
    found = plans.Find(*key, snapshot);
  }
  if (found != nullptr && typeid(*found) == typeid(served::Routing)) {
    if (!key) key = request.key;
    const Served routed =
        static_cast<const served::Routing*>(found)->AppendRoute(plans.Context(), request, snapshot, budget, *key);
    if (routed != Served::kYes) return routed;
    found = plans.Find(*key, snapshot);
  }
  if (found == nullptr) return Served::kUnknown;
  const Served outcome = typeid(*found) == typeid(SelectPlan) ? static_cast<const SelectPlan*>(found)->Execute(
                                                                    plans.Context(), request, snapshot, budget, answer)
                                                              : Served::kNo;
  if (outcome == Served::kYes) {
    plans.Count(PlanCache::Event::kHit);
  } else if (outcome == Served::kNo || budget.work >= ServedBudget::kSmallQuery) {
    plans.Count(PlanCache::Event::kDeclined);
  }
  return outcome;
}

void LearnSelect(SessionPlans& plans, const ServedRequest& request) {
  if (!MayBeServed(request) || !plans.IsEnabled()) return;
  plans.Count(PlanCache::Event::kMiss);
  const auto snapshot = SnapshotOf(plans.Context());
  const SelectPlan::Attempt attempt = SelectPlan::Make(plans.Context(), *snapshot, request);
  using Reach = SelectPlan::Attempt::Reach;
  if (attempt.reach == Reach::kOnlyThis) return;
  std::shared_ptr<const CachedPlan> learnt = attempt.plan;
  std::vector<served::Pin> pins = attempt.pins;
  if (!learnt) learnt = std::make_shared<NotServed>();
  if (attempt.reach == Reach::kAll) {
    // It is not served. Unless other values have been, none is tried again.
    const auto* variants = dynamic_cast<const Variants*>(plans.Find(request.key, *snapshot));
    pins = variants != nullptr ? variants->pins : std::vector<served::Pin>();
  }
  const auto key = pins.empty() ? std::string(request.key) : KeyOfVariant(plans, request, pins);
  if (key && attempt.routed.routing) {
    plans.Insert(*key + attempt.routed.route, *snapshot, std::exchange(learnt, attempt.routed.routing));
  }
  if (key) plans.Insert(*key, *snapshot, std::move(learnt));
  if (!pins.empty()) plans.Insert(request.key, *snapshot, std::make_shared<Variants>(std::move(pins)));
}

std::string ExplainServing(SessionPlans& plans, std::string_view text) {
  if (!plans.IsEnabled()) return "Served: no, native is off";
  LiftedText lifted;
  if (!lifted.Lift(text)) return "Served: not known for a text with parameters or dollar quotes";
  ServedRequest request = ServedRequest::Plain(lifted);
  request.now_microseconds = duckdb::Timestamp::GetCurrentTimestamp().value;
  if (!MayBeServed(request)) return "Served: no, it is not a SELECT of up to 32 kB";
  const SelectPlan::Attempt attempt = SelectPlan::Make(plans.Context(), *SnapshotOf(plans.Context()), request);
  if (!attempt.plan) return "Served: no, " + attempt.reason;
  return "Served: yes if it is small, by " + attempt.plan->Describe();
}

}  // namespace fulmar::sql
