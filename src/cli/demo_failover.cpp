#include "cli/demo_failover.h"

#include <array>
#include <chrono>
#include <sstream>

#include "base/log.h"
#include "cli/demo_tour.h"
#include "cli/output.h"
#include "cli/replicator.h"
#include "replicate/fulmar/server_client.h"

namespace fulmar::cli {
namespace {

constexpr auto kQueries = std::to_array<DemoQuery>({
    {"All flights, from tablets", R"(
SELECT count(*) AS flights, sum(delay) AS minutes_late, count(DISTINCT origin) AS airports FROM flights)"},
    {"The live counters, which were still in the first region's log", R"(
SELECT origin, flights, late FROM counters ORDER BY flights DESC, origin LIMIT 3)"},
});

constexpr std::string_view kWrite = "INSERT INTO counters VALUES ('SFO', 1, 0)";

std::string Answers(Client& client) {
  std::ostringstream text;
  for (const DemoQuery& query : kQueries) client.Run(query.sql, *MakePrinter("csv", text), {});
  return text.str();
}

void Replicate(const DemoRegion& first, const DemoRegion& second, const std::filesystem::path& state,
               std::ostream& out) {
  Print(fmt::format("\n== A second region\nfulmar replicate --from {} --to {} --once\n", first.Url().Text(),
                    second.Url().Text()),
        out);
  SetLogLevel(LogLevel::kWarning);
  const auto start = std::chrono::steady_clock::now();
  Replicator replicator({.source = first.Url(), .target = second.Url(), .service = {.once = true}, .state = state});
  replicator.Run({});
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  const replicate::Status status = replicator.Status();
  Print(fmt::format("Replicated {} tables, {} bytes, in {:.1f} s\n", status.service.tables.size(),
                    fmt::group_digits(status.bytes_copied), time.count()),
        out);
}

void ShowRefusal(Client& replica, std::ostream& out) {
  try {
    replica.Query(kWrite);
  } catch (const Error& error) {
    return Print(fmt::format("The replica refuses {}:\n  {}\n", kWrite, error.what()), out);
  }
  throw Error(sqlstate::kInternal, "the replica took a write");
}

}  // namespace

void RunDemoFailover(const DemoRegion& first, const DemoRegion& second, const std::filesystem::path& state,
                     std::ostream& out) {
  const std::string expected = Answers(*first.Connect());
  Replicate(first, second, state, out);
  const std::unique_ptr<Client> client = second.Connect();
  ShowRefusal(*client, out);

  first.Kill();
  Print(fmt::format("\n== The first region is killed\nfulmar promote {}\n", second.Url().Text()), out);
  replicate::ServerClient(second.Url().Authority(), {}).Call(table::replica::Promote());
  for (const DemoQuery& query : kQueries) Show(query, *client, out);
  if (Answers(*client) != expected) throw Error(sqlstate::kInternal, "the first region gave other answers");
  client->Query(kWrite);
  Print("\nThese are the answers that the first region gave, and the second now takes writes.\n", out);
}

}  // namespace fulmar::cli
