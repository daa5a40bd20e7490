#include "cli/yarn_load.h"

#include <arrow/util/base64.h>

#include "base/struct_codec.h"
#include "cli/command.h"
#include "cli/copy_report.h"
#include "cli/load_progress.h"
#include "copy/yarn/application.h"
#include "ingest/target_table.h"

namespace fulmar::cli {
namespace {

namespace yarn = copy::yarn;

constexpr yarn::ContainerSize kUsualContainer{.megabytes = 4096, .cores = 2};
// Well within what a server takes in one message.
constexpr size_t kPieceBytes = size_t{3} << 20;

// The first two arguments of the functions in sql/load/parcel_functions.h.
std::string TableArguments(const std::string& table) {
  const ingest::TableName name = ingest::ParseTableName(table);
  return sql::QuoteLiteral(name.schema) + ", " + sql::QuoteLiteral(name.name);
}

yarn::Request MakeRequest(ingest::LoadOptions options, Client& database) {
  yarn::Request request{.kind = std::string(kLoadKind), .is_watched = LoadProgress::IsShown()};
  for (std::string& file : options.files) {
    if (file == "-") throw UsageError("--engine yarn can't load standard input");
    file = ToString(request.stores.emplace_back(store::ParseUrl(file)));
  }
  const sql::Batch known = database.Query(fmt::format(
      "SELECT to_base64(table_description({})), current_setting('TimeZone')", TableArguments(options.table)));
  LoadRequest load{.options = std::move(options), .time_zone = known.values[1].As<std::string>()};
  if (!known.values[0].IsNull()) load.description = arrow::util::base64_decode(known.values[0].As<std::string>());
  request.payload = EncodeFields(load);
  return request;
}

void Register(const LoadResult& result, const ingest::LoadOptions& options, const yarn::StagingFolder& staging,
              Client& database, const std::stop_token& stop) {
  const auto run = [&](const std::string& statement) {
    if (stop.stop_requested()) throw Error(sqlstate::kCancelled, "interrupted");
    database.Query(statement);
  };
  run("BEGIN");
  if (result.summary.created_table) run(result.summary.create_statement);
  for (const std::string& name : result.parcels) {
    const std::optional<std::string> parcel = staging.Read(name);
    if (!parcel || parcel->empty())
      throw Error(sqlstate::kCorruptData, "{} is lost", ToString(staging.Child(name).Url()));
    for (size_t start = 0; start < parcel->size(); start += kPieceBytes) {
      run(fmt::format("SELECT register_tablet({}, from_base64('{}'), {}, {})", TableArguments(options.table),
                      arrow::util::base64_encode(std::string_view(*parcel).substr(start, kPieceBytes)), start,
                      parcel->size()));
    }
  }
  if (options.overwrite && result.summary.rows > 0) run(ingest::ReplaceStatement(options.table));
  run("COMMIT");
}

}  // namespace

ingest::LoadSummary LoadOnYarn(const ingest::LoadOptions& options, const yarn::Properties& overrides,
                               Client& database) {
  const yarn::Settings settings = yarn::ReadSettings(overrides, kUsualContainer);
  const std::stop_source stop;
  const CopyWatcher interrupts(stop, nullptr);
  try {
    yarn::CircuitBreaker breaker;
    yarn::Application application(settings, MakeRequest(options, database), breaker, stop.get_token());
    std::string shown;
    const auto show = [&](std::string_view progress) {
      if (LoadProgress::IsShown() && progress != shown) PrintNote(shown = progress);
    };
    const auto result = DecodeFields<LoadResult>(application.Wait(show, stop.get_token()));
    for (const std::string& note : result.notes) PrintNote("note: " + note);
    Register(result, options, application.Staging(), database, stop.get_token());
    return result.summary;
  } catch (const Error& error) {
    if (error.State() == sqlstate::kCancelled) throw Error(sqlstate::kCancelled, "interrupted; nothing was loaded");
    throw;
  }
}

}  // namespace fulmar::cli
