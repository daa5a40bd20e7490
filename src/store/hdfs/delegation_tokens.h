#pragma once

#include <string>

#include "store/hdfs/hadoop_configuration.h"
#include "store/hdfs/name_nodes.h"

// Tokens are secrets. Here they have the text form that a WebHDFS URL takes.
namespace fulmar::store {

// The token for `name_nodes` that this process was given, or "". Looks where Hadoop does: in the files that
// HADOOP_TOKEN_FILE_LOCATION, hadoop.token.files and mapreduce.job.credentials.binary name, and in HADOOP_TOKEN and
// hadoop.tokens. Throws if any of them can't be read.
std::string FindDelegationToken(const NameNodes& name_nodes, const HadoopConfiguration& configuration);

// The same token, marked so that FindDelegationToken and Hadoop's RPC client take it for `name_nodes`.
std::string LabelDelegationToken(const std::string& token, const NameNodes& name_nodes);

}  // namespace fulmar::store
