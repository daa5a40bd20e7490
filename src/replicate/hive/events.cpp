#include "replicate/hive/events.h"

#include <zlib.h>

#include <array>
#include <nlohmann/json.hpp>

#include "base/letter_case.h"
#include "base/log.h"
#include "replicate/hive/target.h"
#include "store/http/digests.h"

namespace fulmar::replicate::hive {
namespace {

using nlohmann::json;

constexpr size_t kLargestMessageBytes = size_t{256} << 20;

std::string Gunzip(std::string bytes) {
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(bytes.data()), .avail_in = static_cast<uInt>(bytes.size())};
  int status = inflateInit2(&stream, kGzipWindow);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
  std::string text;
  std::array<char, 16 << 10> buffer{};
  while (status == Z_OK && text.size() < kLargestMessageBytes) {
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    status = inflate(&stream, Z_NO_FLUSH);
    text.append(buffer.data(), buffer.size() - stream.avail_out);
  }
  if (status != Z_STREAM_END) throw Error(sqlstate::kBadData, "its gzip is damaged, or too large");
  return text;
}

// An event's message, and the jobs that it gives.
class Message {
 public:
  Message(const Event& event, Job job)
      : job_(std::move(job)),
        fields_(
            json::parse(event.format.starts_with("gzip") ? Gunzip(store::FromBase64(event.message)) : event.message)) {}

  std::vector<Job> OfAlteredTable() const {
    const Table before{Object("tableObjBeforeJson")};
    const Table after{Object("tableObjAfterJson")};
    Job job = job_;
    job.table = AsciiLower(after.Name().ToString());
    if (const std::string old_name = AsciiLower(before.Name().ToString()); old_name != job.table)
      job.old_table = old_name;
    // With CASCADE the partitions get the new columns too, and no event tells of it.
    const bool has_other_columns =
        !before.Stored().value[Storage::kColumns].IsLike(after.Stored().value[Storage::kColumns]);
    const bool was_unsupported = before.WhyUnsupported().has_value();
    if (has_other_columns || was_unsupported || !job.old_table.empty()) job.detail = kWithPartitions;
    return {job};
  }

  std::vector<Job> OfListedPartitions() const {
    const std::vector<Column> keys = Keys();
    std::vector<Job> jobs;
    for (const json& partition : fields_.at("partitions")) {
      std::vector<std::string> values;
      values.reserve(keys.size());
      for (const Column& key : keys) values.push_back(partition.at(key.name).get<std::string>());
      jobs.push_back(job_);
      jobs.back().part = PartitionName(keys, values);
    }
    return jobs;
  }

  std::vector<Job> OfAlteredPartition() const {
    Job job = job_;
    job.part = NameOfPartition("partitionObjAfterJson");
    const std::string old_name = NameOfPartition("partitionObjBeforeJson");
    if (old_name != job.part) job.detail = std::string(kRenamedFrom) + old_name;
    return {job};
  }

  std::vector<Job> OfInsert() const {
    Job job = job_;
    if (!Keys().empty()) job.part = NameOfPartition("ptnObjJson");
    return {job};
  }

 private:
  Value Object(const char* field) const { return Value::FromJson(fields_.at(field).get_ref<const std::string&>()); }
  std::vector<Column> Keys() const { return Table{Object("tableObjJson")}.PartitionKeys(); }
  std::string NameOfPartition(const char* field) const {
    return PartitionName(Keys(), Partition{Object(field)}.Values());
  }

  Job job_;
  json fields_;
};

}  // namespace

std::vector<Job> JobsOf(const Event& event) {
  Job job{.table = AsciiLower(event.name.ToString()), .changed_microseconds = event.seconds * 1'000'000};
  const std::string& type = event.type;
  if (type.ends_with("_DATABASE")) return {job};
  try {
    if (type == "ALTER_TABLE") return Message(event, job).OfAlteredTable();
    if (type == "ADD_PARTITION" || type == "DROP_PARTITION") return Message(event, job).OfListedPartitions();
    if (type == "ALTER_PARTITION") return Message(event, job).OfAlteredPartition();
    if (type == "INSERT") return Message(event, job).OfInsert();
    // The rest are of transactions, statistics, constraints and functions.
    if (type != "CREATE_TABLE" && type != "DROP_TABLE" && type != "ALTER_PARTITIONS") return {};
  } catch (const std::exception& error) {
    Log(LogLevel::kWarning, "comparing all of {}, since event {} can't be read: {}", job.table, event.id, error.what());
  }
  job.detail = kWithPartitions;
  return {job};
}

}  // namespace fulmar::replicate::hive
