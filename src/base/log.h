#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string_view>
#include <utility>

// Messages for the operator, on standard error. Any thread may log.
namespace fulmar {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError };

// Messages below this level are dropped. It starts as kInfo.
void SetLogLevel(LogLevel level);

void LogLine(LogLevel level, std::string_view line);

template <typename... Arguments>
void Log(LogLevel level, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  LogLine(level, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace fulmar
