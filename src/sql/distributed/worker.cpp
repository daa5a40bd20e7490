#include "sql/distributed/worker.h"

#include "base/struct_codec.h"
#include "cluster/node.h"
#include "cluster/parts.h"
#include "sql/distributed/run_fragment.h"

namespace fulmar::sql::distributed {

Worker::Worker(const Instance& instance) : instance_(instance), parts_(instance.node->Internals()) {
  parts_.switchboard.Handle(kFragmentCall, std::bind_front(&Worker::Accept, this));
  parts_.switchboard.Handle(kReleaseCall, [this](const std::string& body, const cluster::Reply& reply) {
    Release(DecodeFields<FragmentKey>(body));
    reply({}, nullptr);
  });
  parts_.switchboard.HandleStream(kRowsCall, [this](std::string_view body, const cluster::Listener::Send& send) {
    SendRows(DecodeFields<BucketAddress>(body), send);
  });
  const std::scoped_lock lock(parts_.open_mutex);
  parts_.on_view = std::bind_front(&Worker::ForgetEndedQueries, this);
}

std::shared_ptr<const HeldOutput> Worker::Find(const FragmentKey& key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = tasks_.find(key);
  return found == tasks_.end() ? nullptr : found->second.output;
}

void Worker::Stop() {
  const std::scoped_lock lock(mutex_);
  is_stopped_ = true;
  snapshots_.clear();
  while (!tasks_.empty()) End(tasks_.begin());
}

void Worker::Accept(const std::string& body, cluster::Reply reply) {
  auto request = DecodeFields<FragmentRequest>(body);
  if (request.release != OwnRelease()) {
    throw Error(cluster::kRefused, "the server is of release {}, and the root of {}", OwnRelease(), request.release);
  }
  const std::scoped_lock lock(mutex_);
  if (is_stopped_ || tasks_.contains(request.key)) throw Error(cluster::kRefused, "the fragment is not wanted");
  const std::stop_token stop = tasks_[request.key].stop.get_token();
  ++parts_.open_fragments;
  ElasticPool& pool = request.is_urgent ? *parts_.urgent_work : *parts_.patient_work;
  pool.Run([this, stop, request = std::move(request), reply = std::move(reply)] {
    try {
      reply(Run(request, stop), nullptr);
    } catch (const std::exception&) {
      End(request.key);
      reply({}, std::current_exception());
    }
  });
}

std::string Worker::Run(const FragmentRequest& request, const std::stop_token& stop) {
  ++parts_.fragments[request.is_urgent ? 1 : 0];
  auto fragment = DecodeFields<Fragment>(request.fragment);
  auto& memory = duckdb::BufferManager::GetBufferManager(*instance_.duckdb->instance);
  const auto output = std::make_shared<HeldOutput>(memory, fragment.routing.buckets);
  std::atomic<uint64_t> fetched_bytes = 0;
  try {
    auto snapshot = KeepSnapshot(request.key, fragment.position);
    RunFragment(instance_, std::move(snapshot), std::move(fragment), {*this, stop, &fetched_bytes}, *output);
  } catch (const Error&) {
    if (!stop.stop_requested()) throw;
  }
  FragmentAnswer answer = output->Answer();
  answer.fetched_bytes = fetched_bytes;
  {
    const std::scoped_lock lock(mutex_);
    if (stop.stop_requested()) throw Error(cluster::kRefused, "the fragment has been stopped");
    const auto task = tasks_.find(request.key);
    task->second.output = output;
    if (!answer.is_held) End(task);
  }
  return EncodeFields(answer);
}

std::shared_ptr<const catalog::Snapshot> Worker::KeepSnapshot(const FragmentKey& key,
                                                              cluster::JournalPosition position) {
  std::shared_ptr<const catalog::Snapshot> snapshot = parts_.SnapshotAt(position);
  const std::scoped_lock lock(mutex_);
  if (!is_stopped_) snapshots_[{key.root, key.query}] = snapshot;
  return snapshot;
}

// The reader knows how many bytes to expect, and so notices if there are none.
void Worker::SendRows(const BucketAddress& address, const cluster::Listener::Send& send) const {
  const std::shared_ptr<const HeldOutput> output = Find(address.fragment);
  if (!output) return;
  for (size_t index = 0; const auto message = output->Message(address.bucket, index); ++index) {
    send(message->view);
  }
}

void Worker::Release(const FragmentKey& key) {
  const std::scoped_lock lock(mutex_);
  if (const auto [task, is_new] = tasks_.try_emplace(key); is_new) {
    task->second.stop.request_stop();
  } else {
    End(task);
  }
}

void Worker::ForgetEndedQueries(const cluster::View& view) {
  const auto has_ended = [&](const auto& entry) {
    const cluster::Member* root = view.Find(entry.first.root);
    return root != nullptr ? entry.first.query < root->oldest_query : view.HasLeft(entry.first.root);
  };
  const std::scoped_lock lock(mutex_);
  std::erase_if(snapshots_, has_ended);
  for (auto task = tasks_.begin(); task != tasks_.end();) task = has_ended(*task) ? End(task) : std::next(task);
}

void Worker::End(const FragmentKey& key) {
  const std::scoped_lock lock(mutex_);
  if (const auto task = tasks_.find(key); task != tasks_.end()) End(task);
}

Worker::Tasks::iterator Worker::End(Tasks::iterator task) {
  if (task->second.stop.request_stop()) --parts_.open_fragments;
  return tasks_.erase(task);
}

}  // namespace fulmar::sql::distributed
