// The inference API. Any failure throws crema::Error, and leaves the object usable.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "crema/array.h"
#include "crema/options.h"

namespace crema {

// A net in its TEST phase, and its weights. It is immutable, so threads may share one. A copy is
// another handle on the same weights, which live as long as any handle or session does.
class Network {
 public:
  // The weights file must cover every layer that has weights. If the net has no weights,
  // `weights_path` may be empty.
  static Network Load(const std::string& prototxt_path, const std::string& weights_path,
                      const Options& options = {});
  // Like Load, but takes the contents of the two files. The caller may free them afterwards.
  static Network FromMemory(std::string_view prototxt, std::string_view weights,
                            const Options& options = {});

  // The tops of the net's Input layers, in order.
  std::vector<std::string> inputs() const;
  // The blobs that no layer reads, in the order of their names.
  std::vector<std::string> outputs() const;
  // Returns the shape of any blob, for the input shapes that the prototxt declares.
  Dims shape(const std::string& blob) const;

 private:
  friend class Session;
  struct State;
  explicit Network(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

// The blobs and threads that run a network. One thread uses a session at a time, but any number of
// sessions run at once.
class Session {
 public:
  explicit Session(const Network& network);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // Copies values to an input. A non-empty `shape` reshapes the input, and with it the whole net.
  void Set(const std::string& input, std::span<const float> values, const Dims& shape = {});
  // As Set, but without a copy: each Run reads the caller's buffer, and never writes it. The buffer
  // must live until the last Run before the input is set or bound again.
  void Bind(const std::string& input, std::span<const float> buffer, const Dims& shape = {});

  // Throws if an input was never given.
  void Run();

  // Returns an output of the last Run, or a blob that Options::keep names. The values are valid
  // until the next non-const call.
  Array Get(const std::string& blob) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace crema
