#pragma once

#include <memory>
#include <ostream>
#include <string_view>

#include "cli/client.h"

namespace fulmar::cli {

// Prints results as "table", "csv" or "json". The stream outlives the printer.
std::unique_ptr<ResultSink> MakePrinter(std::string_view format, std::ostream& out);

// Throws if the stream has failed, as on a full disk.
void Print(std::string_view text, std::ostream& out);

}  // namespace fulmar::cli
