#include "layers/ssd/matching.h"

namespace crema {
namespace {

constexpr float kLeastOverlap = 1e-6f;

// The prior that overlaps one ground-truth box most.
struct Bid {
  int truth, prior = Matching::kNone;
  float overlap = kLeastOverlap;

  void Consider(int other_prior, float other_overlap) {
    if (other_overlap > overlap) *this = {truth, other_prior, other_overlap};
  }
  bool Beats(const Bid& other) const {
    return overlap != other.overlap ? overlap > other.overlap : prior < other.prior;
  }
};

}  // namespace

Matching::Matching(std::span<const Box> priors, std::span<const Box> truths, float threshold)
    : truth(priors.size(), kNone), best_overlap(priors.size()) {
  const int count = static_cast<int>(priors.size());
  std::vector<int> best_truth(count, kNone);
  std::vector<Bid> bids;
  for (int t = 0; t < std::ssize(truths); ++t) {
    Bid bid{t};
    for (int p = 0; p < count; ++p) {
      const float overlap = Overlap(priors[p], truths[t]);
      bid.Consider(p, overlap);
      if (!(overlap > std::max(best_overlap[p], kLeastOverlap))) continue;
      best_overlap[p] = overlap;
      best_truth[p] = t;
    }
    bids.push_back(bid);
  }

  // No table of overlaps is kept. A truth rescans the priors only if its best one has been taken.
  while (!bids.empty()) {
    const auto best = std::ranges::min_element(bids, &Bid::Beats);
    if (best->prior == kNone) break;
    if (truth[best->prior] == kNone) {
      truth[best->prior] = best->truth;
      bids.erase(best);
      continue;
    }
    *best = {best->truth};
    for (int p = 0; p < count; ++p) {
      if (truth[p] == kNone) best->Consider(p, Overlap(priors[p], truths[best->truth]));
    }
  }

  for (int p = 0; p < count; ++p) {
    if (truth[p] == kNone && best_overlap[p] >= threshold) truth[p] = best_truth[p];
  }
}

}  // namespace crema
