#include "ingest/input.h"

namespace fulmar::ingest {

std::unique_ptr<Input> OpenInput(const LoadContext& context, const InputFile& file, ScratchFolder& scratch) {
  context.observer.Stage("reading " + file.name);
  if (file.format == FileFormat::kCsv) return OpenCsv(context, file, scratch);
  if (file.format == FileFormat::kJson) return OpenJson(context, file);
  return file.format == FileFormat::kParquet ? OpenParquet(context, file) : OpenArrowFile(context, file);
}

void ThrowFailureAt(sql::Session& session, const std::string& query, uint64_t record, const std::string& expression,
                    const std::string& place) {
  try {
    session.Query(
        fmt::format("SELECT hash({}) FROM (FROM {} WHERE record = {} LIMIT 1)", expression, Numbered(query), record));
  } catch (const Error& error) {
    throw InFile(place, error);
  }
  throw Error(sqlstate::kBadData, "{}: the input changed while it was being loaded", place);
}

}  // namespace fulmar::ingest
