#pragma once

#include <ostream>

#include "cli/client.h"

namespace fulmar::cli {

// Asks the demo's queries about the tables `flights` and `airports`, and prints each with its result and its time.
void RunDemoTour(Client& client, std::ostream& out);

}  // namespace fulmar::cli
