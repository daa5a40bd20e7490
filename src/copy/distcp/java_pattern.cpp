#include "copy/distcp/java_pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace fulmar::copy::distcp {
namespace {

// Java's names for sets of ASCII characters. PCRE2 lacks them, or means all of Unicode by them.
constexpr std::array<std::pair<std::string_view, std::string_view>, 13> kAsciiSets{{
    {"{Lower}", "lower"},
    {"{Upper}", "upper"},
    {"{ASCII}", "ascii"},
    {"{Alpha}", "alpha"},
    {"{Digit}", "digit"},
    {"{Alnum}", "alnum"},
    {"{Punct}", "punct"},
    {"{Graph}", "graph"},
    {"{Print}", "print"},
    {"{Blank}", "blank"},
    {"{Cntrl}", "cntrl"},
    {"{XDigit}", "xdigit"},
    {"{Space}", "space"},
}};

// Rewrites the escape at the start of `java`, and returns its length.
size_t TranslateEscape(std::string_view java, std::string& out) {
  if (java.starts_with("\\u") && java.size() >= 6) {
    out += fmt::format("\\x{{{}}}", java.substr(2, 4));
    return 6;
  }
  if (java.starts_with("\\p") || java.starts_with("\\P")) {
    for (const auto& [java_name, name] : kAsciiSets) {
      if (!java.substr(2).starts_with(java_name)) continue;
      out += fmt::format("[{}[:{}:]]", java[1] == 'P' ? "^" : "", name);
      return 2 + java_name.size();
    }
    if (java.substr(2).starts_with("{Is")) {
      out += fmt::format("{}{{", java.substr(0, 2));
      return 5;
    }
  }
  const size_t size = java.starts_with("\\Q") ? std::min(java.find("\\E"), java.size()) : 2;
  out += java.substr(0, size);
  return std::min(size, java.size());
}

std::string Translate(std::string_view java) {
  std::string out = "(*ANY)";  // As in Java, '.' matches no kind of line end.
  while (!java.empty()) {
    if (java.front() == '\\') {
      java.remove_prefix(TranslateEscape(java, out));
    } else {
      out += java.front();
      java.remove_prefix(1);
    }
  }
  return out;
}

std::string Describe(int error_code) {
  std::array<char, 256> text{};
  pcre2_get_error_message(error_code, reinterpret_cast<PCRE2_UCHAR*>(text.data()), text.size());
  return text.data();
}

}  // namespace

JavaPattern::JavaPattern(std::string pattern) : pattern_(std::move(pattern)) {
  // Extended classes give Java's nested sets and their "&&".
  constexpr uint32_t kFlags = PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_UTF | PCRE2_ALT_EXTENDED_CLASS;
  const std::string translated = Translate(pattern_);
  int error_code = 0;
  size_t offset = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated.data()), translated.size(),
                            kFlags | PCRE2_MATCH_INVALID_UTF, &error_code, &offset, nullptr),
              pcre2_code_free);
  if (!code_) throw Error(sqlstate::kSyntaxError, "bad pattern {}: {}", pattern_, Describe(error_code));
}

bool JavaPattern::Matches(std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  pcre2_match_data_free);
  const int result =
      pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0, 0, match.get(), nullptr);
  if (result < 0 && result != PCRE2_ERROR_NOMATCH) {
    throw Error(sqlstate::kLimitExceeded, "can't match {} against {}: {}", text, pattern_, Describe(result));
  }
  // Bytes that aren't UTF-8 split the text, and one piece of it may have matched.
  const size_t* bounds = pcre2_get_ovector_pointer(match.get());
  return result >= 0 && bounds[0] == 0 && bounds[1] == text.size();
}

}  // namespace fulmar::copy::distcp
