#pragma once

#include <span>
#include <string>
#include <vector>

#include "backend/group.h"

namespace crema {

// One rank of a job whose ranks are processes or threads on this machine, with no launcher. Each
// has a Unix socket to rank 0, so when one leaves, the others throw rather than hang. The rank is
// known before Join, so that nets can be planned for it.
class SocketGroup final : public Group {
 public:
  SocketGroup(int rank, int size);
  SocketGroup(const SocketGroup&) = delete;
  SocketGroup& operator=(const SocketGroup&) = delete;
  ~SocketGroup() override { Leave(); }

  // Waits up to five minutes for all ranks to call Join with the same `job`, as the same user.
  void Join(const std::string& job);
  // Joins all the ranks of a job at once, given in order.
  static void Join(std::span<SocketGroup* const> ranks);
  void Leave();

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::vector<std::string> Gather(const std::string& own) override;
  void MeetOtherThreads() override;
  void Start(void* data, int64_t count, DType dtype) override;
  void Finish() override {}

 private:
  enum class Call : int64_t { kGather, kSum };

  void Host(const std::string& job);
  void Visit(const std::string& job);
  void RequireJoined() const;
  void Send(int peer, Call call, const void* data, int64_t bytes);
  // Reads a header, and returns the size of the message that follows. Throws if the header is for
  // another kind of call.
  int64_t Expect(int peer, Call call);
  std::string ReceiveText(int peer);
  void ReceiveArray(int peer, void* data, int64_t bytes);
  void Write(int peer, const void* data, int64_t bytes);
  void Read(int peer, void* data, int64_t bytes);
  [[noreturn]] void LeaveAndFail(int peer, const char* what);

  int rank_, size_;
  std::vector<int> sockets_;  // One for each rank, or -1. Empty before Join and after Leave.
  bool has_threads_ = false;  // Whether any two ranks share a process.
  std::vector<std::byte> received_;
};

}  // namespace crema
