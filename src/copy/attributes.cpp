#include "copy/attributes.h"

#include "copy/compare.h"

namespace fulmar::copy {
namespace {

using store::Attributes;

// Without the bits that run a program as its owner or group.
constexpr uint32_t kPlainPermissions = 01777;

Attributes FromListing(Context& context, const store::FileStatus& status) {
  const Preserved& preserve = context.TheJob().preserve;
  const Attributes& all = status.attributes;
  const bool is_file = status.kind == store::FileKind::kFile;
  Attributes kept;
  if (preserve.modified_time) kept.modified_ns = all.modified_ns;
  if (preserve.accessed_time) kept.accessed_ns = all.accessed_ns;
  if (preserve.permissions) kept.permissions = all.permissions;
  if (preserve.owner) kept.owner = all.owner;
  if (preserve.group) kept.group = all.group;
  if (preserve.replication && is_file) kept.replication = all.replication;
  if (preserve.block_size && is_file) kept.block_bytes = all.block_bytes;
  if (preserve.erasure_policy) kept.erasure_policy = all.erasure_policy;
  // Such a program would otherwise run as whoever copied it. HDFS has no such bits.
  if (kept.permissions && ((is_file && !(preserve.owner && preserve.group)) || context.Target().Can().has_blocks)) {
    *kept.permissions &= kPlainPermissions;
  }
  return kept;
}

// Unsets what `old` has already, and returns whether something is left that can be changed in place.
bool KeepChanges(Attributes& wanted, const Attributes& old, const store::Capabilities& can) {
  bool is_any_left = wanted.access_list || wanted.extended;
  const auto keep = [&](auto& field, bool is_same) {
    if (is_same) field.reset();
    is_any_left |= field.has_value();
  };
  const auto keep_time = [&](std::optional<int64_t>& time, std::optional<int64_t> old_time) {
    keep(time, time && old_time && *time / can.time_step_ns == *old_time / can.time_step_ns);
  };
  keep_time(wanted.modified_ns, old.modified_ns);
  keep_time(wanted.accessed_ns, old.accessed_ns);
  keep(wanted.permissions, wanted.permissions == old.permissions);
  keep(wanted.owner, wanted.owner == old.owner);
  keep(wanted.group, wanted.group == old.group);
  keep(wanted.replication, !can.has_blocks || wanted.replication == old.replication);
  return is_any_left;
}

// A link's permissions would be those of what it leads to, which may be anywhere.
bool CanChangeInPlace(Context& context, const Pair& pair) {
  return context.Target().Can().has_folders && pair.old_status->kind == store::FileKind::kFile &&
         !context.TheJob().dry_run;
}

}  // namespace

Attributes PreservedAttributes(Context& context, const Pair& pair) {
  const Preserved& preserve = context.TheJob().preserve;
  Attributes attributes = FromListing(context, pair.status);
  if ((preserve.access_list || preserve.extended) && pair.status.kind != store::FileKind::kLink) {
    context.StoreOf(pair.source).ReadExtended(pair.source.path, preserve.access_list, preserve.extended, attributes);
  }
  return attributes;
}

bool MayLackAttributes(Context& context, const Pair& pair) {
  if (!CanChangeInPlace(context, pair)) return false;
  const Preserved& preserve = context.TheJob().preserve;
  Attributes wanted = FromListing(context, pair.status);
  return preserve.access_list || preserve.extended ||
         KeepChanges(wanted, pair.old_status->attributes, context.Target().Can());
}

void MendAttributes(Context& context, const Pair& pair) {
  if (!MayLackAttributes(context, pair)) return;
  Attributes wanted = PreservedAttributes(context, pair);
  store::FileSystem& source = context.StoreOf(pair.source);
  if (wanted.modified_ns && !source.Can().has_folders) {
    const bool was_time_compared = context.TheJob().comparison == Comparison::kSizeAndTime;
    const auto stated = was_time_compared ? std::nullopt : source.Stat(pair.source.path);
    wanted.modified_ns = stated ? ObjectTime(wanted.modified_ns, stated->attributes.modified_ns) : std::nullopt;
  }
  if (KeepChanges(wanted, pair.old_status->attributes, context.Target().Can())) {
    context.Target().SetAttributes(pair.target, store::FileKind::kFile, wanted);
  }
}

}  // namespace fulmar::copy
