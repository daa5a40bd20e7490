// An array of int64, for values that nothing shortens.

#include <algorithm>

#include "format/encodings/codec.h"

namespace fulmar::format {
namespace {

class PlainSequence final : public Sequence {
 public:
  PlainSequence(FooterCursor& footer, size_t size) : Sequence(size), values_(footer.Array<int64_t>()) {}

  int64_t At(size_t index) const override { return values_.Slice(index, 1)[0]; }
  void Decode(size_t block, int64_t* out) const override { std::ranges::copy(Block(block), out); }
  void Gather(size_t block, Selection rows, int64_t* out) const override {
    const auto values = Block(block);
    for (size_t i = 0; i < rows.count; ++i) out[i] = values[rows[i]];
  }

 private:
  std::span<const int64_t> Block(size_t block) const { return values_.Slice(block * kBlockRows, BlockSize(block)); }

  StoredArray<int64_t> values_;
};

// Copying is faster than unpacking two halves, which is worth a few bits.
double Cost(const Profile& profile) { return 60.0 * static_cast<double>(profile.values.size()); }

std::string Write(const Profile& profile, Choice /*inner*/, ContainerWriter& writer) {
  writer.Array(profile.values);
  return {};
}

}  // namespace

const Codec kPlainCodec = {Encoding::kPlain, Cost, Write, OpenAs<PlainSequence>};

}  // namespace fulmar::format
