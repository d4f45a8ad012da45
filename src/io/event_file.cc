#include "io/event_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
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

std::string LittleEndian(uint64_t value, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> 8 * i);
  return bytes;
}

// The bytes, and then their CRC-32C, masked as TensorFlow's records have it.
std::string WithChecksum(const std::string& bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  return bytes + LittleEndian(std::rotr(~crc, 15) + 0xa282ead8, 4);
}

}  // namespace

EventFile::EventFile(const std::string& folder)
    : path_(Text(folder, "/events.out.tfevents.", static_cast<int64_t>(SecondsSinceEpoch()),
                 ".crema.", getpid())),
      file_(CreateToAppend(path_)) {
  proto::Event event;
  event.set_file_version("brain.Event:2");
  Write(event);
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
                WithChecksum(LittleEndian(bytes.size(), 8)) + WithChecksum(bytes))) {
    Fail(path_, ": cannot write: ", std::strerror(errno));
  }
}

}  // namespace crema
