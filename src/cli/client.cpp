#include "cli/client.h"

namespace fulmar::cli {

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

}  // namespace fulmar::cli
