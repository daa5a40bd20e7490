#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace fulmar::format {

// Sorts a dictionary's entries, and renumbers the codes that refer to them.
template <typename Entry>
void SortDictionary(std::vector<Entry>& entries, std::vector<int64_t>& codes) {
  std::vector<std::pair<Entry, uint32_t>> order;
  order.reserve(entries.size());
  for (uint32_t code = 0; code < entries.size(); ++code) order.emplace_back(entries[code], code);
  std::ranges::sort(order);
  std::vector<uint32_t> new_codes(entries.size());
  for (uint32_t code = 0; code < entries.size(); ++code) {
    entries[code] = order[code].first;
    new_codes[order[code].second] = code;
  }
  for (int64_t& code : codes) code = new_codes[code];
}

}  // namespace fulmar::format
