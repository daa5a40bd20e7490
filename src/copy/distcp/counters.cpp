#include "copy/distcp/counters.h"

#include <fmt/format.h>

#include <array>

namespace fulmar::copy::distcp {

std::string FormatCounters(const Counters& counters) {
  constexpr std::array kLabels{"Bandwidth in Bytes", "Bytes Copied", "Bytes Expected", "Bytes Failed", "Bytes Skipped",
                               "Files Copied",       "DIR_COPY",     "Files Failed",   "Files Skipped"};
  std::string text = fmt::format("Counters: {}\n\tDistCp Counters\n", counters.size());
  for (const auto& [counter, value] : counters) {
    text += fmt::format("\t\t{}={}\n", kLabels.at(static_cast<size_t>(counter)), value);
  }
  return text;
}

}  // namespace fulmar::copy::distcp
