#include "cli/demo_tour.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <sstream>
#include <string_view>

#include "cli/output.h"

namespace fulmar::cli {
namespace {

constexpr auto kQueries = std::to_array<DemoQuery>({
    {"Dashboard: totals over all flights", R"(
SELECT count(*) AS flights, sum(distance) AS miles, round(avg(delay), 1) AS mean_delay
FROM flights)"},
    {"Dashboard: the busiest airports", R"(
SELECT origin, count(*) AS flights, count(*) FILTER (WHERE delay > 15) AS late
FROM flights
GROUP BY origin ORDER BY flights DESC LIMIT 5)"},
    {"Dashboard: one airport, one week", R"(
SELECT date::DATE AS day, count(*) AS flights, max(delay) AS worst_delay
FROM flights
WHERE origin = 'SFO' AND date >= '2001-03-05' AND date < '2001-03-12'
GROUP BY day ORDER BY day)"},
    {"Dashboard: the longest delays", R"(
SELECT date, origin, destination, delay
FROM flights
ORDER BY delay DESC, date LIMIT 3)"},
    {"Ad hoc: the slowest busy routes between states, with two joins", R"(
SELECT a.state AS from_state, b.state AS to_state, count(*) AS flights, round(avg(delay), 1) AS mean_delay
FROM flights JOIN airports a ON a.iata = origin JOIN airports b ON b.iata = destination
GROUP BY ALL HAVING count(*) > 5000 ORDER BY avg(delay) DESC LIMIT 5)"},
    {"Ad hoc: the worst day of each month, with a window", R"(
SELECT date::DATE AS day, round(avg(delay), 1) AS mean_delay
FROM flights
GROUP BY day HAVING count(*) > 1000
QUALIFY rank() OVER (PARTITION BY month(day) ORDER BY avg(delay) DESC) = 1
ORDER BY day)"},
});

constexpr size_t kRuns = 5;

}  // namespace

void Show(const DemoQuery& query, Client& client, std::ostream& out) {
  std::array<double, kRuns> milliseconds{};
  std::ostringstream result;
  for (double& time : milliseconds) {
    result.str("");
    const auto start = std::chrono::steady_clock::now();
    client.Run(query.sql, *MakePrinter("table", result), {});
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  const double first = milliseconds.front();
  std::ranges::sort(milliseconds);
  Print(fmt::format("\n-- {}{};\n\n{}{:.1f} ms (median of {} runs; the first took {:.1f} ms)\n", query.title, query.sql,
                    result.str(), milliseconds[kRuns / 2], kRuns, first),
        out);
  out.flush();
}

void RunDemoTour(Client& client, std::ostream& out) {
  for (const DemoQuery& query : kQueries) Show(query, client, out);
}

}  // namespace fulmar::cli
