// Listings, folders, names and attributes.

#include <future>

#include "conformance.h"

namespace fulmar::store {
namespace {

TEST_F(Conformance, FindsNothingWhereThereIsNothing) {
  Put("file", "bytes");
  for (const char* name : {"missing", "fil", "missing/below"}) EXPECT_FALSE(Exists(name)) << name;
  if (Can().has_folders) {
    EXPECT_TRUE(FailsWith(sqlstate::kUndefinedFile, "missing", [&] { Entries(Path("missing")); }));
  } else {
    EXPECT_TRUE(Entries(Path("missing")).empty());
  }
}

TEST_F(Conformance, ListsOneLevel) {
  for (const char* name : {"foo.txt", "foo/x", "foo/y/z", "foo0"}) Put(name, name);
  EXPECT_EQ(Listed(), (Names{"foo", "foo.txt", "foo0"}));
  const auto entries = Entries(Path("foo"));
  ASSERT_EQ(entries.size(), 2);
  EXPECT_EQ(entries.at("x").kind, FileKind::kFile);
  EXPECT_EQ(entries.at("x").size, 5);
  EXPECT_TRUE(entries.at("x").attributes.modified_ns);
  EXPECT_EQ(entries.at("y").kind, FileKind::kFolder);
  EXPECT_EQ(Status("foo").kind, FileKind::kFolder);
  EXPECT_EQ(Status("foo/y").name, "y");
  EXPECT_EQ(store_->Stat("/").value_or(FileStatus{}).kind, FileKind::kFolder);
}

TEST_F(Conformance, ListsAndRemovesMoreThanAPage) {
  constexpr size_t kThreads = 4;
  constexpr size_t kFiles = 1004;
  std::vector<std::future<void>> writers;
  writers.reserve(kThreads);
  for (size_t first = 0; first < kThreads; ++first) {
    writers.push_back(std::async(std::launch::async, [&, first] {
      // On HDFS a folder costs a fraction of a file.
      for (size_t index = first; index < kFiles; index += kThreads) {
        const std::string name = fmt::format("many/{} +%", index);
        Can().has_folders ? store_->MakeFolder(Path(name)) : Put(name, "");
      }
    }));
  }
  for (std::future<void>& writer : writers) writer.get();
  Put("many/0/first", "");
  Put("many/z/last", "");
  EXPECT_EQ(Entries(Path("many")).size(), kFiles + 2);
  store_->RemoveFolder(Path("many"));
  EXPECT_FALSE(Exists("many"));
}

TEST_F(Conformance, PassesOnTheErrorOfAPageHandler) {
  Put("file", "");
  const auto refuse = [](std::vector<FileStatus>&) { throw Error(sqlstate::kCancelled, "enough"); };
  EXPECT_TRUE(FailsWith(sqlstate::kCancelled, "enough", [&] { store_->List(folder_, refuse); }));
}

TEST_F(Conformance, TakesNamesAsTheyAre) {
  Names names{"a b",    "a+b",   "100%", "a%20b", "é",       "a&b=c", "a?b#c",
              "<a>\"'", "a,b;c", "a\\b", " a ",   "*[a]{b}", "日本"};
  std::ranges::sort(names);
  Names paths;
  for (const std::string& name : names) {
    Put(fmt::format("{0}/{0}", name), name);
    paths.push_back(JoinPath(Path(name), name));
  }
  EXPECT_EQ(Listed(), names);
  for (const std::string& name : names) {
    EXPECT_TRUE(Entries(Path(name)).contains(name)) << name;
    EXPECT_EQ(Get(fmt::format("{0}/{0}", name)), name);
  }
  store_->RemoveFiles(paths);
  for (const std::string& path : paths) EXPECT_FALSE(store_->Stat(path)) << path;
}

TEST_F(Conformance, JoinsPartsUnderAnAwkwardName) {
  const std::string name = "a, b+%20é" + std::string(200, 'x');
  const std::string bytes = RandomBytes(PartBytes() + 1);
  Put(name, bytes);
  EXPECT_TRUE(Get(name) == bytes);
  EXPECT_EQ(Listed(), Names{name});
}

TEST_F(Conformance, KeepsEmptyFolders) {
  store_->MakeFolder(Path("a/b"));
  store_->MakeFolder(Path("a/b"));
  EXPECT_EQ(Status("a/b").kind, FileKind::kFolder);
  EXPECT_EQ(Entries(Path("a")).at("b").kind, FileKind::kFolder);
  EXPECT_TRUE(Entries(Path("a/b")).empty());
}

TEST_F(Conformance, RemovesOnlyWhatIsNamed) {
  for (const char* name : {"a/x", "a/y/z", "a.txt", "ab/x", "b", "c"}) Put(name, name);
  store_->MakeFolder(Path("a/empty"));
  store_->RemoveFolder(Path("a"));
  store_->RemoveFiles(Names{Path("b"), Path("missing")});
  store_->RemoveFiles({});
  EXPECT_EQ(Listed(), (Names{"a.txt", "ab", "c"}));
}

TEST_F(Conformance, NeverPutsAFileInPlaceOfAFolder) {
  Put("a/x", "inner");
  if (Can().has_folders) {
    EXPECT_THROW(Put("a", "outer"), Error);
    EXPECT_THROW(store_->MakeFolder(Path("a/x")), Error);
    EXPECT_EQ(Entries(Path("a")).size(), 1);
  }
  EXPECT_EQ(Get("a/x"), "inner");
}

TEST_F(Conformance, RenamesWhereThereAreFolders) {
  Put("from/x", "bytes");
  const auto rename = [&](const char* from, const char* to) { store_->Rename(Path(from), Path(to)); };
  if (!Can().has_folders) {
    EXPECT_TRUE(FailsWith(sqlstate::kUnsupported, "from", [&] { rename("from", "to"); }));
    return;
  }
  Put("file", "taken");
  store_->MakeFolder(Path("empty"));
  EXPECT_TRUE(FailsWith(kFileExists, "file", [&] { rename("from/x", "file"); }));
  EXPECT_TRUE(FailsWith(kFileExists, "empty", [&] { rename("from", "empty"); }));
  EXPECT_THROW(rename("missing", "other"), Error);
  rename("from", "to");
  EXPECT_EQ(Get("to/x"), "bytes");
  EXPECT_EQ(Get("file"), "taken");
  EXPECT_EQ(Listed(), (Names{"empty", "file", "to"}));
}

TEST_F(Conformance, KeepsLinksWhereItHasThem) {
  const auto link = [&] { store_->MakeLink(Path("link"), "../nowhere"); };
  if (!Can().has_links) {
    EXPECT_TRUE(FailsWith(sqlstate::kUnsupported, "link", link));
    return;
  }
  link();
  EXPECT_EQ(Status("link").kind, FileKind::kLink);
  EXPECT_EQ(Entries(folder_).at("link").link_target, "../nowhere");

  Put("folder/x", "bytes");
  store_->MakeFolder(Path("other"));
  store_->MakeLink(Path("other/alias"), "../folder");
  EXPECT_EQ(store_->Canonical(Path("other/alias/x")), store_->Canonical(Path("folder/x")));
  store_->RemoveFolder(Path("other"));
  EXPECT_EQ(Get("folder/x"), "bytes");
}

TEST_F(Conformance, KeepsAttributesWhereThereAreFolders) {
  Put("a/x", "bytes", {.attributes = {.modified_ns = 1'000'000'000, .permissions = 0640}});
  EXPECT_EQ(Status("a/x").attributes.permissions, Can().has_folders ? std::optional(0640U) : std::nullopt);
  store_->SetAttributes(Path("a/x"), FileKind::kFile, {.permissions = 0600});
  store_->SetAttributes(Path("a"), FileKind::kFolder, {.modified_ns = 3'000'000'000});
  EXPECT_EQ(Status("a/x").attributes.modified_ns, 1'000'000'000);
  if (Can().has_folders) {
    EXPECT_EQ(Status("a/x").attributes.permissions, 0600);
    EXPECT_EQ(Status("a").attributes.modified_ns, 3'000'000'000);
  }
}

TEST_F(Conformance, GivesOnePlaceOneName) {
  EXPECT_EQ(store_->Canonical(Path("a")), OpenFileSystem(url_)->Canonical(Path("a")));
  EXPECT_EQ(store_->Canonical(Path("a/b")), store_->Canonical(Path("a")) + "/b");
}

}  // namespace
}  // namespace fulmar::store
