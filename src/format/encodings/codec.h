#pragma once

#include <array>
#include <bit>
#include <limits>
#include <memory>
#include <string>

#include "format/sequence.h"
#include "format/sequence_writer.h"

namespace fulmar::format {

inline constexpr double kCannot = std::numeric_limits<double>::infinity();

// One way to encode a sequence of integers.
struct Codec {
  Encoding encoding;
  // The estimated size in bits, plus a surcharge in bits for being slower to read than packed values; or kCannot.
  double (*cost)(const Profile& profile);
  // Returns the description of the sequences inside, which take `inner`.
  std::string (*write)(const Profile& profile, Choice inner, ContainerWriter& writer);
  std::unique_ptr<Sequence> (*open)(FooterCursor& footer, size_t size);
};

template <typename Encoded>
std::unique_ptr<Sequence> OpenAs(FooterCursor& footer, size_t size) {
  return std::make_unique<Encoded>(footer, size);
}

extern const Codec kConstantCodec;
extern const Codec kPlainCodec;
extern const Codec kPackedCodec;
extern const Codec kDeltaCodec;
extern const Codec kRunLengthCodec;
extern const Codec kScaledCodec;
extern const Codec kDictionaryCodec;

inline constexpr std::array kCodecs = {&kConstantCodec,  &kPlainCodec,  &kPackedCodec,    &kDeltaCodec,
                                       &kRunLengthCodec, &kScaledCodec, &kDictionaryCodec};

// ALP holds a double as the integer n for which n * 10^factor * 10^-exponent gives it back.
struct AlpScheme {
  unsigned exponent = 0;
  unsigned factor = 0;
  // Whether the product is rounded to single precision, as for a FLOAT column.
  bool single = false;
};

struct AlpPlan {
  AlpScheme scheme;
  double cost = kCannot;
};

AlpPlan PlanAlp(std::span<const int64_t> reals);
std::string WriteAlp(const Profile& profile, AlpScheme scheme, ContainerWriter& writer);
std::unique_ptr<Sequence> OpenAlp(FooterCursor& footer, size_t size);

inline unsigned BitWidth(Interval interval) {
  return interval.Empty() ? 0 : std::bit_width(Distance(interval.low, interval.high));
}

// As in "delta" or "dictionary(packed)".
std::string Describe(Encoding encoding, std::string_view inner);

}  // namespace fulmar::format
