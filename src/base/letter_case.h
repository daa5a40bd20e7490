#pragma once

#include <string>
#include <string_view>

// Of ASCII letters only, whatever the locale.
namespace fulmar {

inline char AsciiLower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

inline std::string AsciiLower(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) letter = AsciiLower(letter);
  return lowered;
}

}  // namespace fulmar
