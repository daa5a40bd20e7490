// Uploads and reads.

#include <future>

#include "conformance.h"

namespace fulmar::store {
namespace {

TEST_F(Conformance, KeepsFilesOfEachSize) {
  for (const size_t size : {size_t{0}, size_t{1}, size_t{100'001}, PartBytes(), PartBytes() + 1}) {
    const std::string name = std::to_string(size);
    const std::string bytes = RandomBytes(size);
    Put(name, bytes);
    const FileStatus status = Status(name);
    EXPECT_EQ(status.name, name);
    EXPECT_EQ(status.kind, FileKind::kFile);
    EXPECT_EQ(status.size, size);
    if (status.crc32c || !Can().has_folders) {
      EXPECT_EQ(status.crc32c, ExtendCrc32c(0, bytes)) << size;
    }
    EXPECT_TRUE(Get(name) == bytes) << size;
  }
  EXPECT_EQ(Listed().size(), 5);
}

TEST_F(Conformance, ShowsAFileOfPartsOnlyWhenWhole) {
  const std::string bytes = RandomBytes((2 * PartBytes()) + 7);
  Put("file", "old");
  const Upload upload = Begin("file", bytes.size());
  WriteParts(upload, RandomBytes(bytes.size(), 2));
  const std::vector<Part> parts = WriteParts(upload, bytes);
  EXPECT_EQ(Get("file"), "old");
  for (const std::string& name : Listed()) EXPECT_TRUE(name == "file" || name.starts_with(kTemporaryPrefix)) << name;
  EXPECT_EQ(parts[2].offset, 2 * PartBytes());
  EXPECT_EQ(parts[2].size, 7);
  EXPECT_EQ(CombineCrc32c(parts), ExtendCrc32c(0, bytes));

  // Uploads and parts are plain data, so another process may finish the work.
  OpenFileSystem(url_)->Commit(upload, parts);
  store_->Sync(folder_);
  EXPECT_TRUE(Get("file") == bytes);
  EXPECT_EQ(Listed(), Names{"file"});
  EXPECT_EQ(store_->AbortHiddenUploads(folder_), 0);
}

TEST_F(Conformance, JoinsManyPartsFromManyThreads) {
  const uint64_t part_bytes = Can().has_blocks ? PartBytes() : std::max<uint64_t>(Can().smallest_part_bytes, 4096);
  const std::string bytes = RandomBytes((part_bytes * (part_bytes < PartBytes() ? 70 : 2)) + 1);
  const Upload upload = Begin("file", bytes.size(), {.part_bytes = part_bytes});
  std::vector<std::future<Part>> writers;
  writers.reserve(upload.PartCount());
  for (uint64_t index = 0; index < upload.PartCount(); ++index) {
    writers.push_back(std::async(std::launch::async, [&, index] {
      PieceReader reader(std::string_view(bytes).substr(index * part_bytes, part_bytes));
      return store_->WritePart(upload, index, reader);
    }));
  }
  std::vector<Part> parts(writers.size());
  std::ranges::transform(writers, parts.begin(), &std::future<Part>::get);
  store_->Commit(upload, parts);
  EXPECT_TRUE(Get("file") == bytes);
  EXPECT_EQ(Listed(), Names{"file"});
}

TEST_F(Conformance, RefusesToJoinPartsThatDifferFromTheirChecksums) {
  const std::string bytes = RandomBytes(PartBytes() + 7);
  Put("file", "old");
  const Upload upload = Begin("file", bytes.size());
  const std::vector<Part> parts = WriteParts(upload, bytes);
  PieceReader other("damaged");
  store_->WritePart(upload, 1, other);
  EXPECT_THROW(store_->Commit(upload, parts), Error);
  store_->Abort(upload);
  EXPECT_EQ(Get("file"), "old");
  EXPECT_EQ(Listed(), Names{"file"});
}

TEST_F(Conformance, AbortLeavesNothing) {
  const std::string bytes = RandomBytes(PartBytes() + 7);
  const Upload upload = Begin("file", bytes.size());
  WriteParts(upload, bytes);
  store_->Abort(upload);
  store_->Abort(upload);
  store_->Abort(Begin("small", 1));
  EXPECT_EQ(Listed(), Names{});
  EXPECT_EQ(store_->AbortHiddenUploads(folder_), 0);
}

TEST_F(Conformance, AnAbandonedUploadIsListedOrAbortable) {
  for (const char* folder : {"in", "inside"}) {
    EnsureFolder(Path(folder));
    PieceReader last("x");
    store_->WritePart(Begin(std::string(folder) + "/file", PartBytes() + 1), 1, last);
  }
  for (const char* folder : {"in", "inside"}) {
    const uint64_t hidden = store_->AbortHiddenUploads(Path(folder));
    const auto listed = Entries(Path(folder));
    EXPECT_EQ(hidden, listed.empty() ? 1 : 0);
    for (const auto& [name, status] : listed) EXPECT_TRUE(name.starts_with(kTemporaryPrefix)) << name;
    EXPECT_EQ(store_->AbortHiddenUploads(Path(folder)), 0);
  }
}

TEST_F(Conformance, ASourceThatFailsLeavesTheOldFile) {
  Put("file", "old");
  const std::string bytes = RandomBytes(300'000);
  for (const size_t fails_at : {bytes.size() / 2, bytes.size()}) {
    const Upload upload = Begin("file", bytes.size());
    PieceReader reader(bytes, fails_at);
    EXPECT_TRUE(FailsWith(sqlstate::kIoError, "the source broke", [&] { store_->WritePart(upload, 0, reader); }));
    store_->Abort(upload);
    EXPECT_EQ(Get("file"), "old");
  }
  EXPECT_EQ(Listed(), Names{"file"});
}

TEST_F(Conformance, ASourceThatEndsEarlyMakesNoFile) {
  const Upload upload = Begin("file", 10);
  PieceReader reader("short");
  EXPECT_THROW(store_->Commit(upload, std::vector{store_->WritePart(upload, 0, reader)}), Error);
  store_->Abort(upload);
  EXPECT_EQ(Listed(), Names{});
}

TEST_F(Conformance, ReplacesOnlyIfAllowed) {
  for (const size_t size : {size_t{5}, PartBytes() + 1}) {
    const std::string name = std::to_string(size);
    const std::string bytes = RandomBytes(size);
    Put(name, bytes, {.may_replace = false});
    EXPECT_TRUE(FailsWith(kFileExists, name, [&] { Put(name, RandomBytes(size, 2), {.may_replace = false}); }));
    EXPECT_TRUE(Get(name) == bytes);
  }
  EXPECT_EQ(Listed().size(), 2);
}

TEST_F(Conformance, KeepsTheStatedTime) {
  constexpr int64_t kTime = 1'234'567'890'123'456'789;
  for (const size_t size : {size_t{5}, PartBytes() + 1}) {
    Put("file", RandomBytes(size), {.attributes = {.modified_ns = kTime}});
    EXPECT_EQ(Status("file").attributes.modified_ns, kTime - (kTime % Can().time_step_ns));
  }
}

TEST_F(Conformance, ReadsAndChecksRanges) {
  const std::string bytes = RandomBytes(PartBytes() + 1000);
  Put("file", bytes);
  const FileStatus status = Status("file");
  EXPECT_EQ(Drain(*store_->Open(Path("file"), status, 17, 600)), bytes.substr(17, 600));

  std::vector<Part> parts;
  for (const uint64_t offset : {uint64_t{0}, PartBytes()}) {
    const std::string expected = bytes.substr(offset, PartBytes());
    const auto reader = store_->Open(Path("file"), status, offset, expected.size());
    EXPECT_TRUE(Drain(*reader) == expected);
    EXPECT_EQ(reader->Crc32c(), ExtendCrc32c(0, expected));
    parts.push_back(reader->Finished());
    EXPECT_EQ(parts.back().offset, offset);
    EXPECT_EQ(parts.back().size, expected.size());
    EXPECT_EQ(parts.back().crc32c, reader->Crc32c());
  }
  store_->CheckRead(Path("file"), status, parts);
  if (status.crc32c) {
    std::vector<Part> damaged = parts;
    damaged[1].crc32c ^= 1;
    EXPECT_TRUE(FailsWith(kChecksumMismatch, "file", [&] { store_->CheckRead(Path("file"), status, damaged); }));
  }
  Put("file", "another");
  EXPECT_TRUE(FailsWith(kFileChanged, "file", [&] { store_->CheckRead(Path("file"), status, parts); }));
}

TEST_F(Conformance, ReadsWhatAListingDescribes) {
  Put("file", "bytes");
  const FileStatus listed = Entries(folder_).at("file");
  EXPECT_EQ(listed.version, Status("file").version);
  EXPECT_EQ(Drain(*store_->Open(Path("file"), listed, 0, listed.size)), "bytes");
}

TEST_F(Conformance, RefusesToReadAnotherVersion) {
  for (const char* other : {"BBBB", "longer", "B", ""}) {
    Put("file", "AAAA", {.attributes = {.modified_ns = 1'000'000'000}});
    const FileStatus status = Status("file");
    Put("file", other, {.attributes = {.modified_ns = 2'000'000'000}});
    EXPECT_NE(Status("file").version, status.version);
    EXPECT_TRUE(FailsWith(kFileChanged, "file", [&] { Drain(*store_->Open(Path("file"), status, 0, 4)); })) << other;
  }
}

TEST_F(Conformance, FailsToReadAFileThatIsGone) {
  Put("file", "AAAA");
  const FileStatus status = Status("file");
  store_->RemoveFiles(Names{Path("file")});
  const auto read = [&] { Drain(*store_->Open(Path("file"), status, 0, 4)); };
  EXPECT_TRUE(FailsWith(sqlstate::kUndefinedFile, "file", read) || FailsWith(kFileChanged, "file", read));
}

TEST_F(Conformance, FingerprintsTellBytesApart) {
  Put("a", "AAAA");
  Put("b", "BBBB");
  Put("c", "AAAA");
  const auto fingerprint = [&](const char* name) { return store_->Fingerprint(Path(name), Status(name)); };
  EXPECT_EQ(fingerprint("a"), fingerprint("c"));
  EXPECT_TRUE(!fingerprint("a") || fingerprint("a") != fingerprint("b"));
}

TEST_F(Conformance, CopiesPartsInsideTheStoreOrDoesNothing) {
  for (const size_t size : {size_t{0}, size_t{5}, PartBytes() + 1}) {
    const std::string bytes = RandomBytes(size);
    Put("from", bytes);
    const FileStatus status = Status("from");
    const Upload upload = Begin("to", size, {.attributes = {.modified_ns = 5'000'000'000}});
    std::vector<Part> parts;
    for (uint64_t index = 0; index < upload.PartCount(); ++index) {
      PieceReader reader(std::string_view(bytes).substr(index * PartBytes(), PartBytes()));
      const std::optional<Part> copied = store_->CopyPart(upload, index, *store_, Path("from"), status);
      parts.push_back(copied ? *copied : store_->WritePart(upload, index, reader));
    }
    store_->Commit(upload, parts);
    EXPECT_TRUE(Get("to") == bytes) << size;
    EXPECT_EQ(Status("to").attributes.modified_ns, 5'000'000'000);
    EXPECT_EQ(Listed(), (Names{"from", "to"}));
  }
}

TEST_F(Conformance, AppendsWhereThereAreBlocks) {
  Put("file", "head");
  PieceReader tail("tail");
  const auto append = [&] { store_->Append(Path("file"), Status("file"), tail, 4); };
  if (!Can().has_folders) {
    EXPECT_TRUE(FailsWith(sqlstate::kUnsupported, "file", append));
  } else if (Can().has_blocks) {
    append();
    EXPECT_EQ(Get("file"), "headtail");
  }
}

}  // namespace
}  // namespace fulmar::store
