#include "io/formats/event_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <boost/crc.hpp>
#include <boost/endian/conversion.hpp>
#include <cerrno>
#include <chrono>
#include <cstring>

#include "core/check.h"
#include "proto/event.pb.h"

namespace crema {
namespace {

double SecondsSinceEpoch() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

int CreateToAppend(const std::string& path) {
  PrepareToWrite(path);
  return open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

template <class Integer>
std::string LittleEndian(Integer value) {
  boost::endian::native_to_little_inplace(value);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Returns the bytes followed by their CRC-32C, masked as the TFRecord format requires.
std::string WithChecksum(const std::string& bytes) {
  boost::crc_optimal<32, 0x1edc6f41, ~0U, ~0U, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return bytes + LittleEndian<uint32_t>(std::rotr<uint32_t>(crc.checksum(), 15) + 0xa282ead8);
}

}  // namespace

// TensorBoard reads a folder's files in name order, so the name holds the time to the microsecond.
EventFile::EventFile(const std::string& folder, int first_step)
    : path_(Text(folder, "/events.out.tfevents.", std::fixed, SecondsSinceEpoch(), ".crema.",
                 getpid())),
      file_(CreateToAppend(path_)) {
  proto::Event version, start;
  version.set_file_version("brain.Event:2");
  Write(version);
  // TensorBoard ignores the first START event that it sees, so even a fresh run writes one.
  start.set_step(first_step);
  start.mutable_session_log()->set_status(proto::Event::SessionLog::START);
  Write(start);
}

void EventFile::Add(const std::string& curve, int step, double value) {
  proto::Event event;
  event.set_step(step);
  proto::Event::Value& point = *event.mutable_summary()->add_value();
  point.set_tag(curve);
  point.set_simple_value(static_cast<float>(value));
  Write(event);
}

void EventFile::Write(proto::Event& event) {
  event.set_wall_time(SecondsSinceEpoch());
  const std::string bytes = event.SerializeAsString();
  if (!WriteAll(file_.descriptor(),
                WithChecksum(LittleEndian<uint64_t>(bytes.size())) + WithChecksum(bytes))) {
    Fail(path_, ": cannot write: ", std::strerror(errno));
  }
}

}  // namespace crema
