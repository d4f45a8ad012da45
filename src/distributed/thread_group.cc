#include "distributed/thread_group.h"

#include <barrier>

namespace crema {
namespace {

struct Meeting {
  explicit Meeting(int size) : barrier(size), arrays(size), texts(size) {}

  std::barrier<> barrier;
  std::vector<void*> arrays;
  std::vector<std::string> texts;
};

class ThreadRank final : public Group {
 public:
  ThreadRank(std::shared_ptr<Meeting> meeting, int rank)
      : meeting_(std::move(meeting)), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(meeting_->arrays.size()); }

  std::vector<std::string> Gather(const std::string& own) override {
    meeting_->texts[rank_] = own;
    meeting_->barrier.arrive_and_wait();
    std::vector<std::string> all = meeting_->texts;
    meeting_->barrier.arrive_and_wait();
    return all;
  }

  void MeetOtherThreads() override { meeting_->barrier.arrive_and_wait(); }

  // Each rank sums its own slice of the arrays, and writes the result into every rank's array.
  void Start(void* data, int64_t count, DType dtype) override {
    meeting_->arrays[rank_] = data;
    meeting_->barrier.arrive_and_wait();
    VisitReal(dtype, [&]<class T>() {
      for (int64_t i = count * rank_ / size(), end = count * (rank_ + 1) / size(); i < end; ++i) {
        T sum = 0;
        for (void* array : meeting_->arrays) sum += static_cast<T*>(array)[i];
        for (void* array : meeting_->arrays) static_cast<T*>(array)[i] = sum;
      }
    });
    meeting_->barrier.arrive_and_wait();
  }

  void Finish() override {}

 private:
  std::shared_ptr<Meeting> meeting_;
  int rank_;
};

}  // namespace

std::vector<std::shared_ptr<Group>> MakeThreadGroup(int size) {
  const auto meeting = std::make_shared<Meeting>(size);
  std::vector<std::shared_ptr<Group>> ranks;
  ranks.reserve(size);
  for (int rank = 0; rank < size; ++rank)
    ranks.push_back(std::make_shared<ThreadRank>(meeting, rank));
  return ranks;
}

}  // namespace crema
