#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <string_view>

#include "core/check.h"
#include "distributed/mpi_job.h"

namespace crema {
namespace {

void CheckMpi(int status, const char* action) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  Fail("MPI cannot ", action, ": ", text.data());
}

class World final : public MpiJob {
 public:
  World() {
    int provided = 0;  // Only the thread that trains calls MPI.
    CheckMpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "start");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::vector<std::string> Gather(const std::string& own) override {
    const int length = static_cast<int>(own.size());
    std::vector<int> lengths(size_), offsets(size_);
    CheckMpi(MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD),
             "reach the other ranks");
    std::exclusive_scan(lengths.begin(), lengths.end(), offsets.begin(), 0);
    std::string joined(offsets.back() + lengths.back(), ' ');
    CheckMpi(MPI_Allgatherv(own.data(), length, MPI_CHAR, joined.data(), lengths.data(),
                            offsets.data(), MPI_CHAR, MPI_COMM_WORLD),
             "reach the other ranks");
    std::vector<std::string> texts(size_);
    for (int rank = 0; rank < size_; ++rank)
      texts[rank] = joined.substr(offsets[rank], lengths[rank]);
    return texts;
  }

  void Start(void* data, int64_t count, DType dtype) override {
    constexpr int64_t kMostInOneCall = 1 << 26;  // MPI counts in ints.
    for (int64_t first = 0; first < count; first += kMostInOneCall) {
      CheckMpi(MPI_Iallreduce(MPI_IN_PLACE, static_cast<std::byte*>(data) + first * SizeOf(dtype),
                              static_cast<int>(std::min(kMostInOneCall, count - first)),
                              dtype == DType::kFloat64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM,
                              MPI_COMM_WORLD, &requests_.emplace_back()),
               "start a sum");
    }
  }

  // MPI makes progress on pending sums only while it is being called.
  void Advance() override {
    int done = 0;
    CheckMpi(MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done,
                         MPI_STATUSES_IGNORE),
             "add over the ranks");
    if (done) requests_.clear();
  }

  void Finish() override {
    CheckMpi(MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE),
             "add over the ranks");
    requests_.clear();
  }

  void Leave() override { MPI_Finalize(); }

  void Abort() override {
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    std::_Exit(EXIT_FAILURE);
  }

 private:
  int rank_ = 0, size_ = 1;
  std::vector<MPI_Request> requests_;
};

}  // namespace
}  // namespace crema

crema::MpiJob* CremaMpiJob(const char* version) {
  return std::string_view(version) == CREMA_VERSION ? new crema::World : nullptr;
}
