#pragma once

#include <functional>
#include <string>
#include <vector>

#include "replicate/fulmar/server_client.h"
#include "replicate/route.h"

namespace fulmar::replicate {

// Compares the definitions of two servers, and checksums of their rows. Queries give the checksums, so they read every
// value and don't depend on how the rows are stored or how they were replicated.
void VerifyServers(ServerClient& source, ServerClient& target, const std::vector<std::string>& patterns,
                   const std::function<void(const Difference&)>& report);

}  // namespace fulmar::replicate
