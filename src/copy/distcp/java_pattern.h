#pragma once

#include <memory>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace fulmar::copy::distcp {

// A regular expression in Java's dialect. Thread-safe, and cheap to copy.
class JavaPattern {
 public:
  // Throws sqlstate::kSyntaxError.
  explicit JavaPattern(std::string pattern);

  // Whether all of `text` matches. Throws sqlstate::kLimitExceeded rather than search without end.
  bool Matches(std::string_view text) const;

 private:
  std::string pattern_;
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace fulmar::copy::distcp
