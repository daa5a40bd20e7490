#include "sql/rollups/match.h"

#include <algorithm>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "sql/rollups/key_mapper.h"
#include "sql/rollups/measures.h"
#include "sql/scan/value_tests.h"
#include "sql/types.h"

namespace fulmar::sql::rollups {
namespace {

using duckdb::BoundComparisonExpression;
using duckdb::Expression;
using duckdb::ExpressionIterator;
using duckdb::ExpressionType;

ExpressionPointer Join(ExpressionType conjunction, ExpressionPointer left, ExpressionPointer right) {
  if (!left) return right;
  return duckdb::make_uniq<duckdb::BoundConjunctionExpression>(conjunction, std::move(left), std::move(right));
}

std::optional<format::ValueSet> ValuesOf(const Expression& predicate, const Expression& tested) {
  const Expression* own = TestedExpression(predicate);
  if (own == nullptr || !own->Equals(tested)) return std::nullopt;
  const bool is_text = EmptyColumn(tested.GetReturnType()).kind == format::Kind::kBytes;
  return AcceptedValues(predicate, /*negated=*/false, is_text ? format::Key("") : format::Key(0), ToKey);
}

// Whether the predicate is sure to hold of a row for which all the facts do.
bool Implies(const Expressions& facts, const Expression& predicate) {
  if (std::ranges::any_of(facts, [&](const auto& fact) { return fact->Equals(predicate); })) return true;
  const Expression* tested = TestedExpression(predicate);
  const std::optional<format::ValueSet> accepted = tested != nullptr ? ValuesOf(predicate, *tested) : std::nullopt;
  if (!accepted) return false;
  std::optional<format::ValueSet> possible;
  for (const ExpressionPointer& fact : facts) {
    if (const auto values = ValuesOf(*fact, *tested)) possible = possible ? possible->Intersect(*values) : *values;
  }
  return possible && possible->Intersect(*accepted) == *possible;
}

class Matcher {
 public:
  Matcher(duckdb::ClientContext& context, const AggregateQuery& query, const catalog::TableDefinition& table,
          const Shape& shape)
      : context_(context), query_(query), table_(table), shape_(shape), mapper_(context, shape) {}

  Match Run(const ParameterPinner& pin) && {
    for (const ExpressionPointer& group : query_.groups) match_.groups.push_back(Lifted(*group));
    for (const ExpressionPointer& call : query_.calls) AddCall(call->Cast<Call>());
    for (const Expressions& expressions : query_.kept) {
      Expressions& kept = match_.kept.emplace_back();
      for (const ExpressionPointer& expression : expressions) kept.push_back(Lifted(*expression));
    }
    // With no key, each portion gives one row even if it has none. Only merging is sure to pass over that.
    const bool only_merges = std::ranges::all_of(match_.shares, &std::pair<size_t, bool>::second);
    if (match_.of_rows.keys.empty() &&
        (query_.has_join || !query_.groups.empty() || !only_merges || query_.calls.empty())) {
      throw Mismatch("the query uses none of its keys, and does more than add up the table's rows");
    }
    AddFilters(pin);
    return std::move(match_);
  }

 private:
  ExpressionPointer Lifted(const Expression& expression) {
    ExpressionPointer copy = expression.Copy();
    Lift(copy, /*is_compared=*/true);
    return copy;
  }

  // Makes the parts of an expression that read the table into keys. It takes the smallest parts that will do, so that
  // nothing more is computed for rows that a join will drop. But a number may have far fewer values than its parts.
  void Lift(ExpressionPointer& expression, bool is_compared) {
    const duckdb::LogicalType type = expression->GetReturnType();
    if (ReadsOnly(Source::kTable, *expression) && !ColumnsOf(*expression).empty()) {
      const bool is_whole =
          !query_.has_join && is_compared && (type.IsIntegral() || type.IsTemporal()) && HasOrderedKeys(type);
      const bool is_smallest = IndexIn(Source::kTable, *expression).has_value();
      ExpressionPointer mapped =
          is_whole || is_smallest ? mapper_.Map(*expression, is_compared) : mapper_.TryUnit(*expression, is_compared);
      if (mapped) {
        const std::string name = expression->ToString();
        const size_t key = FindOrAdd(std::move(expression), match_.of_rows.keys);
        if (key == match_.of_groups.keys.size()) match_.of_groups.keys.push_back(std::move(mapped));
        expression = ColumnOf(Source::kKey, key, type, name);
        return;
      }
    }
    const bool compares = OnlyCompares(*expression);
    ExpressionIterator::EnumerateChildren(*expression, [&](ExpressionPointer& child) { Lift(child, compares); });
  }

  void AddCall(const Call& call) {
    const Expressions measures = MeasuresOf(context_, call);
    Expressions merged;
    for (const ExpressionPointer& measure : measures) {
      if (ExpressionPointer each = TryMerging(measure->Cast<Call>())) merged.push_back(std::move(each));
    }
    if (!measures.empty() && merged.size() == measures.size()) {
      match_.shares.emplace_back(merged.size(), true);
      std::ranges::move(merged, std::back_inserter(match_.calls));
      return;
    }
    if (!IgnoresRepeats(call) || !mapper_.KnowsColumnsOf(call)) throw Mismatch("it lacks {}", call.ToString());
    ExpressionPointer own = call.Copy();
    ExpressionIterator::EnumerateChildren(*own, [&](ExpressionPointer& child) { Lift(child, /*is_compared=*/true); });
    match_.shares.emplace_back(1, false);
    match_.calls.push_back(std::move(own));
  }

  // A filter that the rollup's measure lacks can be applied to its groups, and count(x) is count(*) with a filter.
  ExpressionPointer TryMerging(const Call& wanted) {
    if (ExpressionPointer merged = TryMergingStored(wanted, nullptr)) return merged;
    ExpressionPointer plain = wanted.Copy();
    ExpressionPointer filter = std::move(plain->Cast<Call>().GetFilterMutable());
    if (filter && !mapper_.KnowsColumnsOf(*filter)) return nullptr;
    if (ExpressionPointer merged = filter ? TryMergingStored(plain->Cast<Call>(), filter.get()) : nullptr)
      return merged;
    if (!IsCount(wanted) || wanted.GetChildren().empty()) return nullptr;

    const Expression& counted = *wanted.GetChildren()[0];
    if (IsNeverNull(counted)) {
      return TryMerging(MakeCall(context_, "count_star", {}, std::move(filter))->Cast<Call>());
    }
    if (!mapper_.KnowsColumnsOf(counted)) return nullptr;
    auto is_known = duckdb::make_uniq<duckdb::BoundOperatorExpression>(ExpressionType::OPERATOR_IS_NOT_NULL,
                                                                       duckdb::LogicalType::BOOLEAN);
    is_known->GetChildrenMutable().push_back(counted.Copy());
    filter = Join(ExpressionType::CONJUNCTION_AND, std::move(filter), std::move(is_known));
    return TryMergingStored(MakeCall(context_, "count_star", {})->Cast<Call>(), filter.get());
  }

  ExpressionPointer TryMergingStored(const Call& measure, const Expression* filter) {
    const auto stored = std::ranges::find_if(
        shape_.measures, [&](const ExpressionPointer& each) { return IsSameMeasure(measure, each->Cast<Call>()); });
    if (stored == shape_.measures.end() || !mapper_.MeansTheSame(**stored)) return nullptr;
    const size_t column = shape_.keys.size() + (stored - shape_.measures.begin());
    const size_t partial = FindOrAdd(measure.Copy(), match_.of_rows.calls);
    if (partial == match_.of_groups.calls.size()) {
      match_.of_groups.calls.push_back(Merge(context_, measure, shape_.Column(column)));
    }
    return Merge(context_, measure, ColumnOf(Source::kPartial, partial, measure.GetReturnType(), shape_.names[column]),
                 filter != nullptr ? Lifted(*filter) : nullptr);
  }

  bool IsNeverNull(const Expression& expression) const {
    if (const duckdb::Value* constant = ConstantOf(expression)) return !constant->IsNull();
    const std::optional<size_t> column = IndexIn(Source::kTable, expression);
    return column && table_.FindColumn(static_cast<format::ColumnId>(*column))->not_null;
  }

  void AddFilters(const ParameterPinner& pin) {
    match_.of_rows.filters = CopyAll(query_.filters);
    Expressions known = CopyAll(query_.filters);
    if (pin) {
      for (ExpressionPointer& filter : known) PinIfRollupFiltersAlike(filter, pin);
    }
    for (const ExpressionPointer& own : shape_.filters) {
      if (!mapper_.MeansTheSame(*own) || !Implies(known, *own)) {
        throw Mismatch("it has only the rows where {}", own->ToString());
      }
    }
    for (size_t filter = 0; filter < known.size(); ++filter) {
      if (!Implies(shape_.filters, *known[filter])) AddFilter(*query_.filters[filter]);
    }
  }

  void PinIfRollupFiltersAlike(ExpressionPointer& filter, const ParameterPinner& pin) {
    const auto reads_the_same = [&](const ExpressionPointer& own) {
      const std::vector<duckdb::ColumnBinding> columns = ColumnsOf(*own);
      return std::ranges::all_of(ColumnsOf(*filter),
                                 [&](auto column) { return std::ranges::count(columns, column) > 0; });
    };
    if (std::ranges::none_of(shape_.filters, reads_the_same)) return;
    ExpressionIterator::VisitExpressionMutable<duckdb::BoundParameterExpression>(
        filter, [&](duckdb::BoundParameterExpression& parameter, ExpressionPointer& slot) {
          if (auto value = pin(parameter)) slot = duckdb::make_uniq<duckdb::BoundConstantExpression>(std::move(*value));
        });
    Fold(context_, filter);
  }

  void AddFilter(const Expression& filter) {
    const std::optional<TimeBound> bound = TimeBound::Of(filter, mapper_.IsUtc());
    const std::optional<size_t> key = bound ? mapper_.BucketsToBound(*bound->moment) : std::nullopt;
    if (!key) return match_.of_groups.filters.push_back(mapper_.Map(filter, /*is_compared=*/true));
    const auto compare = [&](ExpressionPointer moment, bool is_within) {
      const ExpressionType type = is_within == bound->IsLower() ? ExpressionType::COMPARE_GREATERTHANOREQUALTO
                                                                : ExpressionType::COMPARE_LESSTHAN;
      ExpressionPointer edge = bound->WholeBuckets(context_, shape_.buckets[*key]->grain, moment->GetReturnType());
      return BoundComparisonExpression::Create(type, std::move(moment), std::move(edge));
    };
    match_.of_groups.filters.push_back(compare(shape_.Column(*key), /*is_within=*/true));
    match_.cut_buckets = Join(ExpressionType::CONJUNCTION_OR, std::move(match_.cut_buckets),
                              compare(bound->moment->Copy(), /*is_within=*/false));
  }

  duckdb::ClientContext& context_;
  const AggregateQuery& query_;
  const catalog::TableDefinition& table_;
  const Shape& shape_;
  const KeyMapper mapper_;
  Match match_;
};

}  // namespace

Match Match::Of(duckdb::ClientContext& context, const AggregateQuery& query, const catalog::TableDefinition& table,
                const Shape& shape, const ParameterPinner& pin) {
  return Matcher(context, query, table, shape).Run(pin);
}

}  // namespace fulmar::sql::rollups
