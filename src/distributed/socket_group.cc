#include "distributed/socket_group.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstring>
#include <set>
#include <utility>

#include "core/check.h"

namespace crema {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::minutes kTimeToJoin(5);

// The name is in Linux's abstract namespace, so nothing is left behind on the disk.
struct JobAddress {
  explicit JobAddress(const std::string& job) {
    Text("crema-", std::hash<std::string>()(job))
        .copy(address.sun_path + 1, sizeof address.sun_path - 1);
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};
};

int Succeeded(int result, const char* what) {
  if (result < 0) Fail(what, ": ", std::strerror(errno));
  return result;
}

struct Socket {
  explicit Socket(int made = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0))
      : file(Succeeded(made, "cannot open a socket to another rank")) {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() {
    if (file >= 0) close(file);
  }

  bool IsOfSameUser() const {
    ucred peer{};
    socklen_t size = sizeof peer;
    return getsockopt(file, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
  }

  int file;
};

// Waits briefly for `file` to become readable, and returns whether it did. Throws after the
// deadline, or on a signal, so that Ctrl-C works.
bool WaitToJoin(int file, Clock::time_point deadline) {
  Require(Clock::now() < deadline, "not all ranks joined the job within ", kTimeToJoin.count(),
          " minutes");
  pollfd wanted{.fd = file, .events = POLLIN};
  return Succeeded(poll(&wanted, 1, /*timeout=*/20), "stopped waiting for the other ranks") > 0;
}

}  // namespace

SocketGroup::SocketGroup(int rank, int size) : rank_(rank), size_(size) {
  Require(rank >= 0 && rank < size, "a job of ", size, " ranks has no rank ", rank);
}

void SocketGroup::Join(const std::string& job) {
  Leave();
  sockets_.assign(size_, -1);
  try {
    rank_ == 0 ? Host(job) : Visit(job);
  } catch (...) {
    Leave();
    throw;
  }
  const std::vector<std::string> processes = Gather(Text(getpid()));
  has_threads_ = std::set(processes.begin(), processes.end()).size() < processes.size();
}

void SocketGroup::Host(const std::string& job) {
  const Clock::time_point deadline = Clock::now() + kTimeToJoin;
  const Socket listener;
  Succeeded(bind(listener.file, JobAddress(job).get(), sizeof(sockaddr_un)),
            "cannot be rank 0 of this job, which may have one already");
  Succeeded(listen(listener.file, size_), "cannot wait for the other ranks");
  for (int joined = 1; joined < size_;) {
    if (!WaitToJoin(listener.file, deadline)) continue;
    Socket visitor(accept4(listener.file, nullptr, nullptr, SOCK_CLOEXEC));
    std::array<int, 2> claim{};
    if (!visitor.IsOfSameUser() ||
        recv(visitor.file, claim.data(), sizeof claim, MSG_WAITALL) != sizeof claim)
      continue;
    const auto [rank, size] = claim;
    Require(size == size_, "rank ", rank, " counts ", size, " ranks, but rank 0 counts ", size_);
    Require(rank > 0 && rank < size_ && sockets_[rank] < 0, "the job has two of rank ", rank);
    sockets_[rank] = std::exchange(visitor.file, -1);
    ++joined;
  }
}

void SocketGroup::Visit(const std::string& job) {
  const Clock::time_point deadline = Clock::now() + kTimeToJoin;
  Socket host;
  while (connect(host.file, JobAddress(job).get(), sizeof(sockaddr_un)) != 0)
    WaitToJoin(-1, deadline);
  Require(host.IsOfSameUser(), "rank 0 of this job belongs to another user");
  sockets_[0] = std::exchange(host.file, -1);
  const std::array claim = {rank_, size_};
  Write(0, claim.data(), sizeof claim);
}

void SocketGroup::Join(std::span<SocketGroup* const> ranks) {
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    SocketGroup& own = *ranks[rank];
    Require(own.rank_ == rank && own.size_ == std::ssize(ranks), "rank ", own.rank_, " of ",
            own.size_, " was given as rank ", rank, " of ", ranks.size());
    own.Leave();
    own.sockets_.assign(own.size_, -1);
    own.has_threads_ = true;
    if (rank == 0) continue;
    std::array<int, 2> ends{};
    Succeeded(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()),
              "cannot open a socket to another rank");
    ranks[0]->sockets_[rank] = ends[0];
    own.sockets_[0] = ends[1];
  }
}

void SocketGroup::Leave() {
  for (const int file : std::exchange(sockets_, {})) {
    if (file >= 0) close(file);
  }
}

void SocketGroup::LeaveAndFail(int peer, const char* what) {
  Leave();
  Fail("rank ", peer, ' ', what);
}

void SocketGroup::RequireJoined() const {
  Require(!sockets_.empty(), "rank ", rank_,
          " needs the other ranks, but has not joined them, or has left them");
}

void SocketGroup::Write(int peer, const void* data, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t count =
        send(sockets_[peer], static_cast<const char*>(data) + done, bytes - done, MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) LeaveAndFail(peer, "has left the job");
    done += count;
  }
}

void SocketGroup::Read(int peer, void* data, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t count = recv(sockets_[peer], static_cast<char*>(data) + done, bytes - done, 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) LeaveAndFail(peer, "has left the job");
    done += count;
  }
}

void SocketGroup::Send(int peer, Call call, const void* data, int64_t bytes) {
  const std::array header = {static_cast<int64_t>(call), bytes};
  Write(peer, header.data(), sizeof header);
  Write(peer, data, bytes);
}

int64_t SocketGroup::Expect(int peer, Call call) {
  std::array<int64_t, 2> header{};
  Read(peer, header.data(), sizeof header);
  if (header[0] != static_cast<int64_t>(call))
    LeaveAndFail(peer, "is at another point of the training; all ranks must make the same calls");
  return header[1];
}

std::string SocketGroup::ReceiveText(int peer) {
  std::string text(Expect(peer, Call::kGather), '\0');
  Read(peer, text.data(), std::ssize(text));
  return text;
}

void SocketGroup::ReceiveArray(int peer, void* data, int64_t bytes) {
  if (Expect(peer, Call::kSum) != bytes)
    LeaveAndFail(peer, "adds an array of another size; all ranks need the same net and calls");
  Read(peer, data, bytes);
}

std::vector<std::string> SocketGroup::Gather(const std::string& own) {
  RequireJoined();
  std::vector<std::string> all(size_, own);
  if (rank_ > 0) {
    Send(0, Call::kGather, own.data(), std::ssize(own));
    for (std::string& text : all) text = ReceiveText(0);
    return all;
  }
  for (int peer = 1; peer < size_; ++peer) all[peer] = ReceiveText(peer);
  for (int peer = 1; peer < size_; ++peer) {
    for (const std::string& text : all) Send(peer, Call::kGather, text.data(), std::ssize(text));
  }
  return all;
}

void SocketGroup::MeetOtherThreads() {
  if (has_threads_) Gather("");
}

// Rank 0 adds the arrays in rank order, and sends the same sum back to every rank.
void SocketGroup::Start(void* data, int64_t count, DType dtype) {
  RequireJoined();
  const int64_t bytes = count * SizeOf(dtype);
  if (rank_ > 0) {
    Send(0, Call::kSum, data, bytes);
    return ReceiveArray(0, data, bytes);
  }
  if (std::ssize(received_) < bytes) received_.resize(bytes);
  for (int peer = 1; peer < size_; ++peer) {
    ReceiveArray(peer, received_.data(), bytes);
    VisitReal(dtype, [&]<class T>() {
      const auto* part = reinterpret_cast<const T*>(received_.data());
      for (int64_t i = 0; i < count; ++i) static_cast<T*>(data)[i] += part[i];
    });
  }
  for (int peer = 1; peer < size_; ++peer) Send(peer, Call::kSum, data, bytes);
}

}  // namespace crema
