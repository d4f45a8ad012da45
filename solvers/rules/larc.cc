#include "solvers/rules/larc.h"

#include <cfloat>

#include "backend/launch.h"
#include "core/check.h"
#include "proto/solver.pb.h"

namespace crema {

Larc::Larc(const proto::SolverParameter& settings, Device& device,
           const std::vector<SegmentRange>& blobs)
    : trust_((1.0 - settings.momentum()) *
             FieldInRange("larc_eta", settings.larc_eta(), 0, FLT_MAX)),
      clips_(settings.larc_policy() == "clip"),
      count_(std::ssize(blobs)),
      blobs_(device, blobs.size() * sizeof(SegmentRange)) {
  RequireField(clips_ || settings.larc_policy() == "scale", "larc_policy",
               R"(must be "scale" or "clip", not )", Quoted(settings.larc_policy()));
  RequireField(settings.type() != "BarzilaiBorwein", "larc",
               "cannot stand beside BarzilaiBorwein, which chooses its own rate");
  if (!blobs.empty()) device.Upload(blobs_.data(), blobs.data(), blobs_.bytes());
}

void Larc::ChooseRates(const UpdateTarget& target) const {
  VisitReal(target.dtype, [&]<class T>() {
    auto* segments = static_cast<Segment<T>*>(const_cast<void*>(target.segments));
    ForEachRow(target.device, target.segment_count, Segment<T>::kMaxSize,
               SumSquaresForLarc<T>{segments, target.sums});
    ForEachRow(target.device, count_, DivideUp(target.segment_count, std::max<int64_t>(count_, 1)),
               ChooseLarcRates<T>{blobs_.as<SegmentRange>(), segments, target.sums, target.state,
                                  trust_, clips_});
  });
}

}  // namespace crema
