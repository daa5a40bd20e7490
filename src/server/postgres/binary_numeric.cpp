#include "server/postgres/binary_numeric.h"

#include <algorithm>
#include <charconv>
#include <iterator>
#include <vector>

namespace fulmar::server::postgres {
namespace {

constexpr uint16_t kPositive = 0x0000;
constexpr uint16_t kNegative = 0x4000;
constexpr uint16_t kNotANumber = 0xC000;
constexpr uint16_t kPlusInfinity = 0xD000;
constexpr uint16_t kMinusInfinity = 0xF000;

constexpr int kBase = 10'000;
constexpr int kDecimalsPerDigit = 4;

// On each side of the point. The format allows far more, for which a few bytes would stand.
constexpr int kMaxDecimals = 1000;

void AppendFields(const std::vector<uint16_t>& digits, int weight, uint16_t sign, int scale, std::string& out) {
  Append<uint16_t>(digits.size(), out);
  Append<int16_t>(static_cast<int16_t>(weight), out);
  Append<uint16_t>(sign, out);
  Append<uint16_t>(scale, out);
  for (const uint16_t digit : digits) Append<uint16_t>(digit, out);
}

}  // namespace

void AppendNumeric(std::string_view text, std::string& out) {
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  if (text == "nan") return AppendFields({}, 0, kNotANumber, 0, out);
  if (text == "inf") return AppendFields({}, 0, is_negative ? kMinusInfinity : kPlusInfinity, 0, out);

  std::string decimals(text.substr(0, text.find('e')));
  const int exponent = decimals.size() < text.size() ? std::stoi(std::string(text.substr(decimals.size() + 1))) : 0;
  const size_t point = std::min(decimals.find('.'), decimals.size());
  decimals.erase(point, 1);
  int whole = static_cast<int>(point) + exponent;  // How many of the decimals stand before the point.
  const int scale = std::max(0, static_cast<int>(decimals.size()) - whole);
  if (whole > INT16_MAX) throw Error(sqlstate::kOutOfRange, "a number is too long for the binary format");

  // Pad both ends so that the point falls between two groups of four.
  const int padding = (kDecimalsPerDigit - whole % kDecimalsPerDigit) % kDecimalsPerDigit;
  decimals.insert(0, padding, '0').append(kDecimalsPerDigit - 1, '0');
  whole += padding;

  std::vector<uint16_t> digits;
  int weight = whole / kDecimalsPerDigit - 1;
  for (size_t i = 0; i + kDecimalsPerDigit <= decimals.size(); i += kDecimalsPerDigit) {
    uint16_t digit = 0;
    std::from_chars(&decimals[i], &decimals[i] + kDecimalsPerDigit, digit);
    if (digit == 0 && digits.empty()) {
      --weight;
    } else {
      digits.push_back(digit);
    }
  }
  while (!digits.empty() && digits.back() == 0) digits.pop_back();
  if (digits.empty()) return AppendFields({}, 0, kPositive, scale, out);
  AppendFields(digits, weight, is_negative ? kNegative : kPositive, scale, out);
}

std::string ReadNumeric(WireReader& reader) {
  const int count = reader.Read<uint16_t>();
  const int weight = reader.Read<int16_t>();
  const auto sign = reader.Read<uint16_t>();
  const int scale = reader.Read<uint16_t>();
  std::vector<uint16_t> digits;
  while (std::ssize(digits) < count) digits.push_back(reader.Read<uint16_t>());

  if (sign == kNotANumber) return "nan";
  if (sign == kPlusInfinity) return "inf";
  if (sign == kMinusInfinity) return "-inf";
  if ((sign != kPositive && sign != kNegative) ||
      std::ranges::any_of(digits, [](uint16_t digit) { return digit >= kBase; })) {
    throw Error(sqlstate::kBadBinary, "invalid sign or digit in a binary numeric");
  }
  if (weight * kDecimalsPerDigit >= kMaxDecimals || scale > kMaxDecimals) {
    throw Error(sqlstate::kOutOfRange, "a numeric has more than {} digits on one side of its point", kMaxDecimals);
  }

  const auto digit_at = [&](int power) {
    return power <= weight && weight - power < count ? digits[weight - power] : 0;
  };
  std::string text = fmt::format("{}{}", sign == kNegative ? "-" : "", digit_at(std::max(weight, 0)));
  for (int power = weight - 1; power >= 0; --power) fmt::format_to(std::back_inserter(text), "{:04}", digit_at(power));
  if (scale == 0) return text;
  text += '.';
  const size_t length = text.size() + scale;
  for (int power = -1; text.size() < length; --power)
    fmt::format_to(std::back_inserter(text), "{:04}", digit_at(power));
  text.resize(length);
  return text;
}

}  // namespace fulmar::server::postgres
