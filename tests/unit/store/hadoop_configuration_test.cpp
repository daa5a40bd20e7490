#include "store/hdfs/hadoop_configuration.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "fails_with.h"
#include "store/hdfs/hdfs_attributes.h"
#include "store/hdfs/name_nodes.h"
#include "temporary_folder.h"

namespace fulmar::store {
namespace {

using Texts = std::vector<std::string>;

// NOLINTBEGIN(concurrency-mt-unsafe): these tests have one thread.
class HadoopConfigurationTest : public testing::Test {
 protected:
  HadoopConfigurationTest() { setenv("HADOOP_CONF_DIR", folder_.Path().c_str(), 1); }
  ~HadoopConfigurationTest() override { unsetenv("HADOOP_CONF_DIR"); }
  // NOLINTEND(concurrency-mt-unsafe)

  void Write(const std::string& name, const std::string& content) {
    std::ofstream(folder_.Path() / name) << R"(<configuration xmlns:xi="http://www.w3.org/2001/XInclude">)" << content
                                         << "</configuration>";
  }

  static NameNodes Find(const char* url, const HadoopProperties& properties) {
    return FindNameNodes(ParseUrl(url), HadoopConfiguration(properties));
  }

  TemporaryFolder folder_;
};

TEST_F(HadoopConfigurationTest, RanksFilesFinalPropertiesAndOverrides) {
  Write("core-site.xml", R"(
      <property><name> a </name><value>core</value></property>
      <property><name>b</name><value><![CDATA[ <core> ]]></value><final>true</final></property>
      <property name="c" value="core" final="true"/>)");
  Write("hdfs-site.xml", R"(<property name="a" value="hdfs"/><property name="b" value="hdfs"/>)");
  const HadoopConfiguration configuration(HadoopProperties{{"c", "override"}});
  EXPECT_EQ(configuration.Get("a"), "hdfs");
  EXPECT_EQ(configuration.Get("b"), "<core>");
  EXPECT_EQ(configuration.Get("c"), "override");
  EXPECT_EQ(configuration.Get("d"), std::nullopt);
}

TEST_F(HadoopConfigurationTest, FollowsIncludes) {
  Write("more.xml", R"(<property name="a" value="included"/>)");
  Write("core-site.xml", R"(
      <xi:include href="more.xml"><xi:fallback><property name="a" value="unused"/></xi:fallback></xi:include>
      <xi:include href="missing.xml"><xi:fallback><property name="b" value="fallback"/></xi:fallback></xi:include>)");
  EXPECT_EQ(HadoopConfiguration().All(), (HadoopProperties{{"a", "included"}, {"b", "fallback"}}));
}

TEST_F(HadoopConfigurationTest, NamesAFaultyFile) {
  const auto load = [] { return HadoopConfiguration(); };
  Write("core-site.xml", R"(<xi:include href="missing.xml"/>)");
  EXPECT_TRUE(FailsWith(sqlstate::kBadParameter, "missing.xml", load));
  Write("core-site.xml", R"(<xi:include href="core-site.xml"/>)");
  EXPECT_TRUE(FailsWith(sqlstate::kBadParameter, "includes itself", load));
  Write("core-site.xml", "<property>");
  EXPECT_TRUE(FailsWith(sqlstate::kBadParameter, "core-site.xml", load));
}

TEST_F(HadoopConfigurationTest, ReplacesVariables) {
  const HadoopConfiguration configuration({{"which", "host"},
                                           {"host", "nn"},
                                           {"nested", "${${which}}:${env.FULMAR_UNSET:-8020}"},
                                           {"folder", "${env.HADOOP_CONF_DIR}"},
                                           {"unknown", "${nothing}"},
                                           {"loop", "${loop}"}});
  EXPECT_EQ(configuration.Get("nested"), "nn:8020");
  EXPECT_EQ(configuration.Get("folder"), folder_.Path().string());
  EXPECT_EQ(configuration.Get("unknown"), "${nothing}");
  EXPECT_TRUE(FailsWith(sqlstate::kBadParameter, "loop", [&] { configuration.Get("loop"); }));
}

TEST_F(HadoopConfigurationTest, ReadsListsNumbersAndUmasks) {
  const HadoopConfiguration configuration({{"list", " a,\n b,,"}, {"size", "128M"}, {"huge", "16e"}});
  EXPECT_EQ(configuration.GetList("list"), (Texts{"a", "b"}));
  EXPECT_EQ(configuration.GetNumber("size"), 128 << 20);
  for (const char* name : {"list", "huge"}) {
    EXPECT_TRUE(FailsWith(sqlstate::kBadParameter, name, [&] { configuration.GetNumber(name); }));
  }
  for (const char* umask : {"027", "u=rwx,g=rx,o="}) {
    const HadoopConfiguration masked(HadoopProperties{{"fs.permissions.umask-mode", umask}});
    EXPECT_EQ(UsualPermissions(0777, masked).masked, 0750);
  }
}

TEST_F(HadoopConfigurationTest, FindsTheNameNodesOfANameService) {
  HadoopProperties properties{{"dfs.nameservices", "lake,pond,dry"},
                              {"dfs.ha.namenodes.lake", "a,b"},
                              {"dfs.namenode.rpc-address.lake.a", "127.0.0.1:8020"},
                              {"dfs.namenode.http-address.lake.a", "0.0.0.0:50070"},
                              {"dfs.namenode.rpc-address.lake.b", "127.0.0.2:8020"},
                              {"dfs.namenode.rpc-address.pond", "127.0.0.3:8020"}};
  EXPECT_EQ(Find("hdfs://lake", properties).web_roots, (Texts{"http://127.0.0.1:50070", "http://127.0.0.2:9870"}));
  EXPECT_EQ(Find("hdfs://127.0.0.2", properties).web_roots, (Texts{"http://127.0.0.2:9870", "http://127.0.0.1:50070"}));
  EXPECT_EQ(Find("hdfs://127.0.0.2", properties).identity, "lake");
  EXPECT_EQ(Find("swebhdfs://pond", properties).web_roots, Texts{"https://127.0.0.3:9871"});
  EXPECT_TRUE(FailsWith(sqlstate::kBadParameter, "dry", [&] { Find("hdfs://dry", properties); }));
  EXPECT_EQ(Find("hdfs://127.0.0.2", properties).rpc_addresses, (Texts{"127.0.0.2:8020", "127.0.0.1:8020"}));
  EXPECT_EQ(Find("webhdfs://lake", properties).rpc_addresses, Texts{});
  properties["dfs.http.policy"] = "HTTPS_ONLY";
  EXPECT_EQ(Find("hdfs://pond", properties).rpc_addresses, Texts{});
  EXPECT_EQ(Find("hdfs://pond", properties).web_roots, Texts{"https://127.0.0.3:9871"});
}

TEST_F(HadoopConfigurationTest, FindsASingleNameNode) {
  const HadoopProperties properties{{"fs.defaultFS", "hdfs://127.0.0.1:9000"},
                                    {"dfs.namenode.http-address", "0.0.0.0:50070"}};
  for (const char* url : {"hdfs:///a", "hdfs://127.0.0.1:9000/a", "webhdfs://127.0.0.1:50070/a"}) {
    EXPECT_EQ(Find(url, properties).web_roots, Texts{"http://127.0.0.1:50070"}) << url;
    EXPECT_EQ(Find(url, properties).identity, "127.0.0.1:50070") << url;
  }
  EXPECT_EQ(Find("hdfs://127.0.0.9:9000", properties).web_roots, Texts{"http://127.0.0.9:9870"});
  EXPECT_EQ(Find("webhdfs://[::1]:14000", properties).web_roots, Texts{"http://[::1]:14000"});
}

}  // namespace
}  // namespace fulmar::store
