#pragma once

#include <cstdint>
#include <ostream>
#include <string>

#include "cli/client.h"

namespace fulmar::cli {

// Replays some of the table `flights` as events, over HTTP, while `client` reads counters, a dashboard and a series.
void RunDemoStream(Client& client, const std::string& host, uint16_t http_port, std::ostream& out);

}  // namespace fulmar::cli
