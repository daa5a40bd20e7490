#include <chrono>
#include <filesystem>
#include <iostream>
#include <memory>
#include <semaphore>
#include <string>
#include <vector>

#include "base/error.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/demo_failover.h"
#include "cli/demo_stream.h"
#include "cli/demo_tour.h"
#include "cli/interrupt.h"
#include "cli/load_progress.h"
#include "cli/output.h"
#include "format/simd.h"
#include "ingest/files.h"
#include "ingest/load.h"

namespace fulmar::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFirstRegion = "first";

void Load(const ingest::LoadOptions& options, const fs::path& data) {
  const auto start = std::chrono::steady_clock::now();
  sql::Database database({.data_directory = data});
  const auto session = database.Connect();
  ingest::LocalDestination destination(*session);
  LoadProgress progress(*session);
  const InterruptHandler interrupt([&] {
    progress.Cancel();
    session->Cancel();
  });
  const uint64_t rows = ingest::Load(options, database, *session, destination, progress).rows;
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::cout << fmt::format("Loaded {} {} in {:.1f} s", fmt::group_digits(rows), options.table, time.count()) << '\n';
}

class DemoCommand final : public Command {
 public:
  std::string Name() const override { return "demo"; }
  std::string Summary() const override {
    return "Load and query 3 million US flights, stream events while reading them, and fail over to a second region";
  }

  std::vector<Flag> Flags() override {
    return {{"--keep", "", &keep_, "Go on serving until Ctrl-C"},
            {"--datasets", "DIR", &datasets_, "The data folder of the npm package vega-datasets"}};
  }

  void Run() override {
    const std::string flights = FindFile("flights-3m.parquet");
    const std::string airports = FindFile("airports.csv");
    std::cout << "Flights of 2001 from the US Bureau of Transportation Statistics, and airports from the Federal\n"
                 "Aviation Administration, as packaged by the Vega project in vega-datasets.\n\n";

    const ingest::ScratchFolder data(fs::temp_directory_path());
    Load(
        {.table = "flights", .files = {flights}, .sort_by = "origin,date", .partition_by = "date_trunc('month', date)"},
        data.Path() / kFirstRegion);
    Load({.table = "airports", .files = {airports}, .sort_by = "iata"}, data.Path() / kFirstRegion);
    ServeAndTour(data.Path());
  }

 private:
  std::string FindFile(const std::string& name) const {
    const fs::path path = fs::path(datasets_) / name;
    if (fs::exists(path)) return path;
    throw Error(sqlstate::kUndefinedFile,
                "the demo needs {}. Run `npm install vega-datasets` here first, or `./dev demo` in a checkout",
                path.string());
  }

  void ServeAndTour(const fs::path& folder) const {
    const DemoRegion first(folder / kFirstRegion);
    const DemoRegion second(folder / "second");
    std::binary_semaphore interrupted(0);
    const InterruptHandler interrupt([&] {
      first.Kill();
      second.Kill();
      interrupted.release();
    });
    std::cout << "Querying " << first.PostgresUrl() << " with " << format::SimdTarget() << " kernels\n";
    RunDemoTour(*first.Connect(), std::cout);
    RunDemoStream(*first.Connect(), first.Url().host, first.Url().port, std::cout);
    RunDemoFailover(first, second, folder / "jobs", std::cout);
    if (!keep_) return Print("\nTo ask your own queries, run the demo with --keep.\n", std::cout);
    std::cout << fmt::format("\nStill serving, until Ctrl-C deletes the data. To connect:\n  psql {}\n",
                             second.PostgresUrl())
              << fmt::format(R"(  curl {}/v1/sql --json '{{"sql": "FROM counters LIMIT 3"}}')",
                             second.Url().Authority())
              << '\n'
              << std::flush;
    interrupted.acquire();
  }

  bool keep_ = false;
  std::string datasets_ = "node_modules/vega-datasets/data";
};

}  // namespace

std::unique_ptr<Command> MakeDemoCommand() { return std::make_unique<DemoCommand>(); }

}  // namespace fulmar::cli
