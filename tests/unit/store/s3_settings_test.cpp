#include <gtest/gtest.h>

#include "fails_with.h"
#include "store/s3/object.h"
#include "store/s3/settings.h"

namespace fulmar::store::s3 {
namespace {

std::string AddressOf(const std::string& bucket, const std::string& endpoint, const std::string& region,
                      const std::string& path_style = "") {
  return ReadSettings(bucket, {{"fs.s3a.endpoint", endpoint}, {"fs.s3a.path.style.access", path_style}})
      .Address(region);
}

TEST(S3Settings, AmazonsAddressFollowsTheRegion) {
  EXPECT_EQ(AddressOf("lake", "s3.amazonaws.com", "eu-west-2"), "https://lake.s3.eu-west-2.amazonaws.com");
  EXPECT_EQ(AddressOf("lake", "s3.amazonaws.com", "cn-north-1"), "https://lake.s3.cn-north-1.amazonaws.com.cn");
  EXPECT_EQ(AddressOf("a.b", "s3.amazonaws.com", "us-east-1"), "https://s3.us-east-1.amazonaws.com/a.b");
}

TEST(S3Settings, AnotherEndpointHasTheBucketInThePathUnlessToldOtherwise) {
  EXPECT_EQ(AddressOf("lake", "http://s3.test:9000/", "auto"), "http://s3.test:9000/lake");
  EXPECT_EQ(AddressOf("lake", "s3.test", "auto", "FALSE"), "https://lake.s3.test");
}

TEST(S3Settings, RefusesWhatWouldChangeTheHost) {
  EXPECT_TRUE(FailsWith(sqlstate::kBadParameter, "no name for a bucket", [] { ReadSettings("s3.test:9000", {}); }));
  EXPECT_TRUE(FailsWith(sqlstate::kBadParameter, "no region", [] {
    ReadSettings("lake", {{"fs.s3a.endpoint", "s3.amazonaws.com"}, {"fs.s3a.endpoint.region", "a.test/"}});
  }));
}

TEST(S3Settings, EncryptsAsAskedOrRefuses) {
  EXPECT_EQ(ReadSettings("lake", {{"fs.s3a.encryption.algorithm", "SSE-KMS"}, {"fs.s3a.encryption.key", "k"}})
                .encryption_headers,
            (std::vector<std::string>{"x-amz-server-side-encryption: aws:kms",
                                      "x-amz-server-side-encryption-aws-kms-key-id: k"}));
  EXPECT_TRUE(FailsWith(sqlstate::kBadParameter, "SSE-C",
                        [] { ReadSettings("lake", {{"fs.s3a.encryption.algorithm", "SSE-C"}}); }));
}

TEST(S3Object, StatesTimesBefore1970) { EXPECT_EQ(TimeHeader(-500'000'000), "x-amz-meta-mtime: -0.500000000"); }

}  // namespace
}  // namespace fulmar::store::s3
