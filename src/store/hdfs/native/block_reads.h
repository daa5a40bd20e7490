#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "store/hdfs/hdfs_calls.h"
#include "store/hdfs/native/data_transfer.h"
#include "store/http/byte_stream.h"

namespace fulmar::store {

// A range of the file at `url`, which `blocks` cover. Each chunk is checked against the CRC that its writer stored
// before it is given. After a replica fails or is damaged, the next goes on from there. Once none is left, this throws
// kChecksumMismatch if one was damaged, and otherwise kUnavailable. It clears `has_crcs`, which outlives it, if the
// writer stored none.
std::unique_ptr<ByteStream> ReadBlocks(DataTransfer& transfer, std::string url, std::vector<Block> blocks,
                                       uint64_t offset, uint64_t size, bool& has_crcs);

// That of the file which is made of `blocks`, as WebHDFS would give it. Tries each replica once.
HdfsChecksum ChecksumOfBlocks(DataTransfer& transfer, const std::string& url, std::span<const Block> blocks);

}  // namespace fulmar::store
