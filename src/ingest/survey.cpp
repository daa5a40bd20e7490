#include "ingest/survey.h"

#include "ingest/arrow_files.h"
#include "ingest/target_columns.h"

namespace fulmar::ingest {
namespace {

// A file that is on another machine.
class AbsentInput final : public Input {
 public:
  explicit AbsentInput(const SurveyedFile& file) {
    name = file.name;
    columns = file.columns;
  }

  std::string Records(const std::vector<std::string>& /*types*/, const std::string& /*paths*/) const override {
    throw Error(sqlstate::kInternal, "{} can't be read here", name);
  }
};

}  // namespace

std::vector<SurveyedFile> Survey(const LoadOptions& options, sql::Database& database, sql::Session& session,
                                 LoadObserver& observer) {
  sql::LoadFunctions functions(session, options.date_format, OpenArrow);
  const LoadContext context{options, session, functions, observer};
  ScratchFolder scratch(database.SpillDirectory());
  std::vector<SurveyedFile> surveyed;
  for (const InputFile& file : PrepareFiles(context, scratch)) {
    surveyed.push_back({file.name, std::move(OpenInput(context, file, scratch)->columns)});
  }
  return surveyed;
}

std::string CreateStatementFor(const std::vector<SurveyedFile>& files, const LoadOptions& options,
                               sql::Session& session, LoadObserver& observer) {
  sql::LoadFunctions functions(session, options.date_format, OpenArrow);
  const LoadContext context{options, session, functions, observer};
  Inputs inputs;
  inputs.reserve(files.size());
  for (const SurveyedFile& file : files) inputs.push_back(std::make_unique<AbsentInput>(file));
  const std::vector<TargetColumn> columns = InferColumns(context, inputs, ParseChosenTypes(context));
  if (columns.empty()) {
    throw Error(sqlstate::kBadData, "{}: it has no columns to create a table from", files.front().name);
  }
  LocalDestination destination(session);
  return TargetTable(options, destination).CreateStatement(columns);
}

}  // namespace fulmar::ingest
