#pragma once

#include <filesystem>
#include <string_view>

namespace fulmar::store {

// Makes or replaces a small local file. It is durable on return, and a crash leaves the old bytes or the new.
void ReplaceFile(const std::filesystem::path& path, std::string_view bytes);

}  // namespace fulmar::store
