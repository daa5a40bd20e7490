#pragma once

#include <ostream>
#include <string_view>

#include "cli/client.h"

namespace fulmar::cli {

struct DemoQuery {
  std::string_view title;
  std::string_view sql;
};

// Prints a query with its result and its time.
void Show(const DemoQuery& query, Client& client, std::ostream& out);

// Asks the demo's queries about the tables `flights` and `airports`, and prints each with its result and its time.
void RunDemoTour(Client& client, std::ostream& out);

}  // namespace fulmar::cli
