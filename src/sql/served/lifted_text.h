#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/value.h"

namespace fulmar::sql {

// A statement's text with its literals lifted out, so that statements which differ only in those have one key. It knows
// no grammar: whoever plans a statement must find out which of its literals may vary. Not thread-safe. Reuse one, and
// it seldom allocates.
class LiftedText {
 public:
  struct Literal {
    // kInt64 for an integer that fits one, kNumeric for digits with a point, and kText for a string in plain quotes.
    TypeId type = TypeId::kText;
    // In the text. A minus is part of a number only where it can be nothing else, as in `= -1` and `(-1, -2)`.
    size_t offset = 0;
    size_t length = 0;
  };

  // False if the text has several statements, parameters, dollar quotes, an open quote or comment, or is not UTF-8.
  // Literals of other forms, such as 1e9, E'\n' and NULL, stay in the key.
  bool Lift(std::string_view text);

  // These are of the last text that was lifted, which they borrow.
  std::string_view Text() const { return text_; }
  // It tells the literals' types apart, and leaves out what comments say.
  std::string_view Key() const { return key_; }
  std::span<const Literal> Literals() const { return literals_; }
  // One for each literal. A kNumeric is as it was written.
  std::span<const Value> Values() const { return std::span(values_).first(literals_.size()); }

 private:
  // Each takes the position of a token's first byte, and returns that of the byte after it, or npos to give up.
  size_t PassToken(size_t begin);
  size_t LiftNumber(size_t begin);
  size_t LiftString(size_t begin);
  size_t DropComment(size_t begin);

  // Puts `replacement` in the key in place of part of the text.
  void Replace(size_t begin, size_t end, std::string_view replacement);
  Value& AddLiteral(TypeId type, size_t begin, size_t end);

  std::string_view text_;
  size_t copied_ = 0;  // How much of the text the key covers.
  std::string key_;
  std::vector<Literal> literals_;
  std::vector<Value> values_;
};

}  // namespace fulmar::sql
