#include "cli/client.h"

#include <utility>

namespace fulmar::cli {
namespace {

class CollectedRows final : public ResultSink {
 public:
  void Begin(const std::vector<sql::Column>& columns) override { rows.width = columns.size(); }
  void Rows(const sql::Batch& batch) override {
    rows.values.insert(rows.values.end(), batch.values.begin(), batch.values.end());
  }
  void End(std::string_view /*tag*/) override {}

  sql::Batch rows;
};

}  // namespace

void Client::Run(std::string_view script, ResultSink& sink, const CopySource& source) {
  for (const std::string_view statement : sql::SplitScript(script)) {
    try {
      RunStatement(statement, sink, source);
    } catch (const Error& error) {
      const std::optional<size_t> position = error.Position();
      if (!position) throw;
      throw error.At(*position + (statement.data() - script.data()));
    }
  }
}

sql::Batch Client::Query(std::string_view script, const CopySource& source) {
  CollectedRows sink;
  Run(script, sink, source);
  return std::move(sink.rows);
}

}  // namespace fulmar::cli
