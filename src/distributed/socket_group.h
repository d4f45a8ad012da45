#pragma once

#include <span>
#include <string>
#include <vector>

#include "backend/group.h"

namespace crema {

// One end of a job whose ranks are processes or threads of this machine that no launcher started.
// Each has a Unix socket to rank 0, so when one leaves, the others throw and do not wait for ever.
// Its rank is known before it has joined, so that nets can be planned for it.
class SocketGroup final : public Group {
 public:
  SocketGroup(int rank, int size);
  SocketGroup(const SocketGroup&) = delete;
  SocketGroup& operator=(const SocketGroup&) = delete;
  ~SocketGroup() override { Leave(); }

  // Waits up to five minutes for all ranks to call it with the same name, under the same user.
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
  // Returns the size of the message that follows.
  int64_t Expect(int peer, Call call);
  std::string ReceiveText(int peer);
  void ReceiveArray(int peer, void* data, int64_t bytes);
  void Write(int peer, const void* data, int64_t bytes);
  void Read(int peer, void* data, int64_t bytes);
  [[noreturn]] void LeaveAndFail(int peer, const char* what);

  int rank_, size_;
  std::vector<int> sockets_;  // For each rank, or -1. Empty while it is in no job.
  bool has_threads_ = false;  // Whether any two ranks share a process.
  std::vector<std::byte> received_;
};

}  // namespace crema
