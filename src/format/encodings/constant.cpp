// One value, in the footer.

#include <algorithm>

#include "format/encodings/codec.h"

namespace fulmar::format {
namespace {

class ConstantSequence final : public Sequence {
 public:
  ConstantSequence(FooterCursor& footer, size_t size) : Sequence(size), value_(footer.Signed()) {}

  int64_t At(size_t /*index*/) const override { return value_; }
  void Decode(size_t block, int64_t* out) const override { std::fill_n(out, BlockSize(block), value_); }
  void Gather(size_t /*block*/, Selection rows, int64_t* out) const override { std::fill_n(out, rows.count, value_); }
  Int128 Sum(size_t /*block*/, const RowMask& mask) const override { return Int128{value_} * mask.Count(); }

 private:
  int64_t value_;
};

double Cost(const Profile& profile) { return BitWidth(profile.range) == 0 ? 0 : kCannot; }

std::string Write(const Profile& profile, Choice /*inner*/, ContainerWriter& writer) {
  writer.Signed(profile.values.empty() ? 0 : profile.values[0]);
  return {};
}

}  // namespace

const Codec kConstantCodec = {Encoding::kConstant, Cost, Write, OpenAs<ConstantSequence>};

}  // namespace fulmar::format
