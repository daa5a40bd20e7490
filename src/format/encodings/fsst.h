#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// Fast static symbol tables (Boncz, Neumann and Leis, 2020). Each code, one byte, stands for up to eight bytes of text;
// code 255 says that the next byte stands for itself. Any string decodes without its neighbours.
namespace fulmar::format {

inline constexpr size_t kMaxSymbolBytes = 8;
inline constexpr uint8_t kEscapeCode = 255;

// Stored in tablets as it is.
struct SymbolTable {
  // Decodes to `out`, which has room for kMaxSymbolBytes for each code. Returns the length.
  size_t Decode(std::string_view codes, char* out) const;
  // The same, and sets starts[i] to the length decoded from the first i bytes wherever a code begins or all end.
  void Decode(std::string_view codes, char* out, uint32_t* starts) const;

  // The first byte of a symbol is the least significant, and unused bytes are zero.
  std::array<uint64_t, 256> symbols{};
  std::array<uint8_t, 256> lengths{};
};

// Both the sample and what is encoded must be followed by kMaxSymbolBytes that may be read.
class FsstEncoder {
 public:
  // Learns the symbols that shorten the sample most.
  explicit FsstEncoder(std::span<const std::string_view> sample);

  const SymbolTable& Table() const { return table_; }

  // Encodes to `out`, which has room for twice the text and one byte. Returns the length.
  size_t Encode(std::string_view text, char* out) const;

 private:
  struct Match {
    uint8_t code = kEscapeCode;
    uint8_t length = 1;
  };
  // A symbol of three bytes or more. One at most is kept for each hash of the first three.
  struct LongSymbol {
    uint64_t bytes = 1;
    uint64_t mask = 0;
    Match match;
  };
  struct Candidate {
    uint64_t bytes = 0;
    size_t length = 0;
    uint64_t gain = 0;
  };

  Match Find(const char* text, size_t remaining) const;
  std::vector<Candidate> Propose(std::span<const std::string_view> sample, bool join) const;
  void Adopt(const std::vector<Candidate>& candidates);

  SymbolTable table_;
  std::vector<LongSymbol> long_symbols_;
  std::vector<Match> by_two_bytes_;
  std::array<Match, 256> by_one_byte_;
};

}  // namespace fulmar::format
