#include "format/sequence_writer.h"

#include "format/encodings/codec.h"
#include "format/kernels.h"

namespace fulmar::format {
namespace {

struct Candidate {
  const Codec* codec = nullptr;
  double cost = kCannot;
};

Candidate Choose(const Profile& profile, Choice choice) {
  Candidate best;
  for (const Codec* codec : kCodecs) {
    if (!choice.Allows(codec->encoding)) continue;
    const double cost = codec->cost(profile);
    if (codec->encoding == choice.forced && cost != kCannot) return {codec, cost};
    if (cost < best.cost) best = {codec, cost};
  }
  return best;
}

std::string Write(const Codec& codec, const Profile& profile, Choice choice, ContainerWriter& writer) {
  writer.Number(static_cast<uint64_t>(codec.encoding));
  return Describe(codec.encoding, codec.write(profile, choice.Inside(codec.encoding), writer));
}

}  // namespace

Profile::Profile(std::span<const int64_t> sequence) : values(sequence) {
  for (size_t block = 0; block < BlockCount(values.size()); ++block) {
    const auto rows = static_cast<double>(Block(block).size());
    const BlockShape shape = MeasureBlock(Block(block));
    range.Include(shape.values);
    block_ranges.push_back(shape.values);
    value_bits += rows * BitWidth(shape.values);
    step_bits += rows * BitWidth(shape.steps);
    runs += shape.runs;
  }
}

std::string Describe(Encoding encoding, std::string_view inner) {
  std::string description(EncodingName(encoding));
  return inner.empty() ? description : description.append("(").append(inner).append(")");
}

std::string WriteSequence(const Profile& profile, Choice choice, ContainerWriter& writer) {
  return Write(*Choose(profile, choice).codec, profile, choice, writer);
}

std::string WriteReals(const Profile& profile, Choice choice, ContainerWriter& writer) {
  const Candidate as_bits = Choose(profile, choice);
  if (as_bits.codec->encoding != choice.forced && !profile.values.empty()) {
    const AlpPlan plan = PlanAlp(profile.values);
    if (choice.forced == Encoding::kAlp || plan.cost < as_bits.cost) {
      writer.Number(static_cast<uint64_t>(Encoding::kAlp));
      return Describe(Encoding::kAlp, WriteAlp(profile, plan.scheme, writer));
    }
  }
  return Write(*as_bits.codec, profile, choice, writer);
}

}  // namespace fulmar::format
