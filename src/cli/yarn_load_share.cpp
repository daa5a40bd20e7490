#include "cli/yarn_load_share.h"

#include <fcntl.h>

#include "base/log.h"
#include "ingest/target_table.h"
#include "store/local_file.h"
#include "table/parcel.h"

namespace fulmar::cli {
namespace {

// YARN kills a container that goes over its memory, and the master's JVM may share this one.
constexpr uint64_t kDatabaseBytesPerMegabyte = 600 << 10;

}  // namespace

ScratchLoad::ScratchLoad(const LoadRequest& request, const copy::yarn::Settings& settings, copy::Stores& stores)
    : request_(request),
      stores_(stores),
      folder_(std::filesystem::current_path()),
      download_prefix_(folder_.Path() / "files/"),
      database_({.data_directory = folder_.Path() / "data",
                 .memory_bytes = settings.container.megabytes * kDatabaseBytesPerMegabyte,
                 .threads = settings.container.cores}),
      session_(database_.Connect({.settings = {{"TimeZone", request.time_zone}}})) {
  session_->Query("CREATE SCHEMA IF NOT EXISTS " +
                  sql::QuoteIdentifier(ingest::ParseTableName(request.options.table).schema));
}

template <typename Read>
auto ScratchLoad::Fetching(const std::vector<std::string>& files, Read read) {
  ingest::LoadOptions options = request_.options;
  options.files.clear();
  for (const std::string& file : files) options.files.push_back(Fetch(file));
  try {
    return read(options);
  } catch (const Error& error) {
    throw Error(error.State(), "{}", WithUrls(error.what()));
  }
}

std::vector<std::string> ScratchLoad::ExpandOnDisk(const std::string& pattern) const {
  return ingest::ExpandPattern(pattern, *session_);
}

std::vector<ingest::SurveyedFile> ScratchLoad::Survey(const std::vector<std::string>& files) {
  auto surveyed =
      Fetching(files, [&](const auto& options) { return ingest::Survey(options, database_, *session_, *this); });
  for (ingest::SurveyedFile& file : surveyed) file.name = WithUrls(file.name);
  return surveyed;
}

LoadResult ScratchLoad::Decide(const std::vector<ingest::SurveyedFile>& files) {
  std::string statement = ingest::CreateStatementFor(files, request_.options, *session_, *this);
  return {.summary = {.created_table = true, .create_statement = std::move(statement)}, .notes = notes_};
}

LoadResult ScratchLoad::MakeTablets(const std::vector<std::string>& files, const std::string& create_statement,
                                    const copy::yarn::StagingFolder& staging) {
  if (request_.description) {
    table::CreateLike(database_.Tables(), *request_.description);
  } else if (!create_statement.empty()) {
    session_->Query(create_statement);
  }
  ingest::LocalDestination destination(*session_);
  LoadResult result{.summary = Fetching(files, [&](const auto& options) {
                      return ingest::Load(options, database_, *session_, destination, *this);
                    })};
  const ingest::TableName table = ingest::ParseTableName(request_.options.table);
  table::PackTablets(database_.Tables(), table.schema, table.name, [&](std::string_view parcel) {
    // A worker that was given up may still be writing, so no name is used twice.
    staging.Write(result.parcels.emplace_back("tablet-" + copy::yarn::RandomName()), {parcel});
  });
  result.notes = notes_;
  return result;
}

void ScratchLoad::Stage(const std::string& description) { Log(LogLevel::kInfo, "{}", WithUrls(description)); }

// A copy's path ends with its URL, which is what remains of it in messages.
std::string ScratchLoad::Fetch(const std::string& file) const {
  const store::Url url = store::ParseUrl(file);
  if (url.scheme == "file") return file;
  store::FileSystem& source = stores_.Of(url);
  const std::optional<store::FileStatus> status = source.Stat(url.path);
  if (!status) throw Error(sqlstate::kUndefinedFile, "{}: no such file", file);
  const std::filesystem::path path = download_prefix_ + ToString(url);
  std::filesystem::create_directories(path.parent_path());
  store::LocalFile local(path, O_WRONLY | O_CREAT | O_TRUNC);
  copy::yarn::ReadPieces(source, url.path, *status, [&](std::string_view piece) { local.Write(piece); });
  return path;
}

std::string ScratchLoad::WithUrls(std::string text) const {
  for (size_t at = text.find(download_prefix_); at != std::string::npos; at = text.find(download_prefix_, at)) {
    text.erase(at, download_prefix_.size());
  }
  return text;
}

}  // namespace fulmar::cli
