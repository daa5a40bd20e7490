#pragma once

#include <string>

#include "store/hdfs/webhdfs_client.h"

namespace fulmar::store {

// HDFS has the sticky bit, but neither set-user-ID nor set-group-ID.
std::string OctalPermissions(uint32_t permissions);

// The parameters that give a new file or folder `usual` permissions, less those that fs.permissions.umask-mode takes.
WebHdfsParameters UsualPermissions(uint32_t usual, const HadoopConfiguration& configuration);

// As FileSystem::ReadExtended and SetAttributes.
void ReadHdfsAttributes(WebHdfsClient& client, const std::string& path, bool access_list, bool extended,
                        Attributes& attributes);
void SetHdfsAttributes(WebHdfsClient& client, const std::string& path, FileKind kind, const Attributes& attributes);

}  // namespace fulmar::store
