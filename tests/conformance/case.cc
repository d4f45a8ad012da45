#include "tests/conformance/case.h"

#include <algorithm>
#include <cmath>

#include "io/proto/binary_proto.h"
#include "io/proto/stored_blob.h"
#include "runtime/weights/weights_file.h"
#include "solvers/solver.h"

namespace crema::testing {
namespace {

template <class Values>
double Norm(const Values& values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return std::sqrt(sum);
}

class Answers {
 public:
  Answers(const std::string& path, const Tolerance& tolerance) : tolerance_(tolerance) {
    ReadBinaryProto(path, "a golden file", records_);
    for (const proto::LayerParameter& record : records_.layer()) {
      for (const proto::BlobProto& blob : record.blobs()) {
        has_gradients_ |= !blob.diff().empty();
        gradient_scale_ = std::max(gradient_scale_, Norm(blob.diff()));
      }
    }
  }

  bool has_gradients() const { return has_gradients_; }

  void Feed(Net& net) const {
    const std::vector<Node>& nodes = net.model().graph.nodes;
    for (proto::LayerParameter record : records_.layer()) {
      if (record.type() == "input") net.input(record.name()).Load(record.blobs(0));
      if (record.type() != "param") continue;
      const auto node = std::ranges::find(nodes, record.name(), &Node::name);
      Require(node != nodes.end(), "the net has no layer ", record.name());
      LoadLayer(*record.mutable_blobs(), *node, net.model());
    }
  }

  void FeedGradients(Net& net) const {
    ForEach("output", net, [](const proto::BlobProto& stored, Blob& blob) {
      if (stored.diff().empty()) return;
      blob.SetDiff(std::vector<double>(stored.diff().begin(), stored.diff().end()));
    });
  }

  void CheckData(Net& net) const {
    for (const char* role : {"output", "param_after"}) {
      ForEach(role, net, [&](const proto::BlobProto& stored, Blob& blob) {
        Require(blob.shape() == ShapeOf(stored), "has shape ", blob.shape(), ", not ",
                ShapeOf(stored));
        RequireClose("data", blob.GetData(), stored.data(), 1);
      });
    }
  }

  void CheckGradients(Net& net) const {
    for (const char* role : {"param", "input"}) {
      ForEach(role, net, [&](const proto::BlobProto& stored, Blob& blob) {
        if (!stored.diff().empty())
          RequireClose("diff", blob.GetDiff(), stored.diff(), gradient_scale_);
      });
    }
  }

 private:
  template <class Visit>
  void ForEach(std::string_view role, Net& net, Visit visit) const {
    for (const proto::LayerParameter& record : records_.layer()) {
      if (record.type() != role) continue;
      WithErrorContext(Text(role, ' ', record.name()), [&] {
        if (role == "input") return visit(record.blobs(0), net.input(record.name()));
        if (role == "output") return visit(record.blobs(0), net.blob(record.name()));
        const std::vector<std::shared_ptr<Blob>> weights = net.weights(record.name());
        Require(std::ssize(weights) == record.blobs_size(), "has ", weights.size(), " blobs");
        for (int i = 0; i < record.blobs_size(); ++i) visit(record.blobs(i), *weights[i]);
      });
    }
  }

  template <class Values>
  void RequireClose(const char* what, std::vector<double> got, const Values& want,
                    double scale) const {
    for (int i = 0; i < want.size(); ++i) got[i] -= want[i];
    const double allowed = tolerance_.relative * Norm(want) + tolerance_.absolute * scale;
    Require(Norm(got) <= allowed, what, " is off by ", Norm(got), ", with ", allowed, " allowed");
  }

  Tolerance tolerance_;
  proto::NetParameter records_;
  bool has_gradients_ = false;
  double gradient_scale_ = 0;
};

}  // namespace

void CheckCase(const std::string& path, const Context& context, const Tolerance& tolerance) {
  const Answers answers(path + ".golden", tolerance);
  if (path.find("solver/") != std::string::npos) {
    Solver solver(SolverDefinition::Read(path + ".prototxt"), context);
    answers.Feed(solver.net());
    SolverObserver silent;
    solver.Solve(silent);
    return answers.CheckData(solver.net());
  }
  Net net(NetDefinition::Read(path + ".prototxt"), context, {.backward = answers.has_gradients()});
  answers.Feed(net);
  net.Forward();
  answers.CheckData(net);
  if (!answers.has_gradients()) return;
  answers.FeedGradients(net);
  net.Backward();
  answers.CheckGradients(net);
}

}  // namespace crema::testing
