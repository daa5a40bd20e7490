#include "sql/virtual_tables/explain.h"

#include <fmt/ranges.h>

#include "sql/virtual_tables/time_use.h"

namespace fulmar::sql::virtual_tables {
namespace {

class Explainer {
 public:
  Explainer(const Router& router, const Route& route)
      : router_(router), demand_(router.Asked()), definition_(*demand_.definition), route_(route) {}

  void Write(std::vector<std::string>& lines) const {
    lines.push_back(fmt::format("Virtual table {}: dimensions ({}), metrics ({}){}{}", definition_.name,
                                Names(demand_.dimensions), Names(demand_.metrics),
                                demand_.needs_detail.empty() ? "" : ", from detail tables since the query ",
                                demand_.needs_detail));
    Bits read = 0;
    for (const Route::Arm& arm : route_.arms) {
      read |= Bit(arm.source);
      lines.push_back(
          fmt::format("  reads {}{}: {}", definition_.sources[arm.source].name, Share(arm), WhyRead(arm.source)));
      const Member& source = definition_.sources[arm.source];
      for (const size_t join : JoinPath(definition_, source, demand_.dimensions).joins) {
        lines.push_back(fmt::format("    joins {} on {}", definition_.joins[join].name,
                                    Names(definition_.joins[join].key_dimensions)));
      }
    }
    for (size_t source = 0; source < definition_.sources.size(); ++source) {
      if ((read & Bit(source)) != 0) continue;
      lines.push_back(fmt::format("  passes over {}: {}", definition_.sources[source].name, WhyNotRead(source)));
    }
  }

 private:
  template <typename Columns>
  std::string Names(const Columns& columns) const {
    std::vector<std::string_view> names;
    names.reserve(columns.size());
    for (const size_t column : columns) names.push_back(definition_.columns[column].name);
    return fmt::to_string(fmt::join(names, ", "));
  }

  // The metrics and the times that an arm gives, if there are others.
  std::string Share(const Route::Arm& arm) const {
    if (route_.arms.size() == 1) return "";
    std::vector<size_t> metrics;
    for (size_t need = 0; need < router_.Needs().size(); ++need) {
      if ((arm.needs & Bit(need)) != 0) std::ranges::copy(router_.Needs()[need].metrics, std::back_inserter(metrics));
    }
    std::ranges::sort(metrics);
    return fmt::format(" for ({}){}{}", Names(metrics), definition_.time_column ? " " : "",
                       definition_.time_column ? DescribeMoments(arm.moments) : "");
  }

  std::optional<uint64_t> RowsToRead(size_t source) const {
    return source < route_.rows_to_read.size() ? route_.rows_to_read[source] : std::nullopt;
  }

  std::string WhyRead(size_t source) const {
    if (route_.present == 0) return "no table has any of the rows";
    std::string reason = definition_.sources[source].is_realtime ? "no batch table can answer for that time"
                                                                 : "no other batch table can answer";
    const auto rows = RowsToRead(source);
    if (!rows) return reason;
    return fmt::format("{}it reads least, about {} rows",
                       definition_.sources[source].is_realtime ? reason + ", and " : "", *rows);
  }

  std::string WhyNotRead(size_t source) const {
    const auto can_meet = [&](const Need& need) { return router_.Objection(source, need, route_.too_coarse).empty(); };
    if (std::ranges::none_of(router_.Needs(), can_meet)) {
      return "it " + router_.Objection(source, router_.Needs()[0], route_.too_coarse);
    }
    if ((route_.present & Bit(source)) == 0) return "it has none of the rows";
    if (const auto rows = RowsToRead(source)) return fmt::format("it would read about {} rows", *rows);
    return definition_.sources[source].is_realtime ? "other tables have all of its times"
                                                   : "its TTL has reached those times";
  }

  const Router& router_;
  const Demand& demand_;
  const Definition& definition_;
  const Route& route_;
};

}  // namespace

void Explain(const Router& router, const Route& route, std::vector<std::string>& lines) {
  Explainer(router, route).Write(lines);
}

}  // namespace fulmar::sql::virtual_tables
