// The one-dimensional transforms of Winograd's F(m, r), which correlates n = m + r - 1 inputs d
// with r taps g in n multiplications:
//
//   y = Vᵀ·[(S·V·g) ⊙ (Bᵀ·d)]
//
// V evaluates a polynomial at the points 0, ±1, ±2, ±½ (the first n - 1 of them) and ∞. With M the
// monic polynomial whose roots are the finite points, the row of Bᵀ for the point p holds the
// coefficients of M(x)/(x - p), and S divides by that quotient's value at p. For ∞ they are M
// and 1. The points come in pairs so that each pair shares its even and odd terms.
#if defined(CREMA_TOOM_COOK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CREMA_TOOM_COOK_INL_H_
#undef CREMA_TOOM_COOK_INL_H_
#else
#define CREMA_TOOM_COOK_INL_H_
#endif

#include "backend/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace crema::cpu::HWY_NAMESPACE::toom_cook {

// Not std::array, whose members are compiled for the baseline: on NEON they cannot make a vector.
template <int kSize>
struct Line {
  HWY_INLINE Line() {}

  HWY_INLINE Vector& operator[](int i) { return values[i]; }
  HWY_INLINE const Vector& operator[](int i) const { return values[i]; }

  Vector values[kSize];
};

// The constants for n points.
template <int kPoints>
struct Constants {
  static constexpr int kPairs = kPoints / 2 - 1;

  // powers[i][k] = pᵢᵏ
  float powers[kPairs][kPoints] = {};
  // M(x) = x·Q(x²). Row i holds Q(u)/(u - pᵢ²), and the last row Q itself, lowest power first.
  float factors[kPairs + 1][kPairs + 1] = {};
  float scales[kPoints] = {};

  constexpr Constants() {
    constexpr float kRoots[] = {1, 2, 0.5};
    for (int i = 0; i <= kPairs; ++i) {
      factors[i][0] = 1;
      for (int j = 0; j < kPairs; ++j) {
        if (j == i) continue;
        for (int k = kPairs; k >= 0; --k) {
          factors[i][k] = (k > 0 ? factors[i][k - 1] : 0) - kRoots[j] * kRoots[j] * factors[i][k];
        }
      }
    }
    for (int i = 0; i < kPairs; ++i) {
      for (int k = 0; k < kPoints; ++k) powers[i][k] = k > 0 ? powers[i][k - 1] * kRoots[i] : 1;
      float value = 0;
      for (int k = 0; k < kPairs; ++k) value += 2 * factors[i][k] * powers[i][2 * k + 2];
      scales[2 * i + 1] = scales[2 * i + 2] = 1 / value;
    }
    scales[0] = 1 / factors[kPairs][0];
    scales[kPoints - 1] = 1;
  }
};
template <int kPoints>
inline constexpr Constants<kPoints> kConstants;

// sum + factor·x. The factor is a constant once loops are unrolled, and then the tests vanish.
HWY_INLINE Vector AddScaled(Vector sum, float factor, Vector x) {
  if (factor == 1) return hn::Add(sum, x);
  if (factor == -1) return hn::Sub(sum, x);
  return hn::MulAdd(Splat(factor), x, sum);
}

// Bᵀ·d
template <int kPoints>
HWY_INLINE Line<kPoints> Reduce(const Line<kPoints>& d) {
  constexpr auto& kC = kConstants<kPoints>;
  // Σ factors[row][k]·d[first + 2k], for a monic row.
  const auto dot = [&](int row, int degree, int first) HWY_ATTR {
    Vector sum = d[first + 2 * degree];
    CREMA_UNROLL for (int k = 0; k < degree; ++k) {
      sum = AddScaled(sum, kC.factors[row][k], d[first + 2 * k]);
    }
    return sum;
  };
  Line<kPoints> out;
  out[0] = dot(kC.kPairs, kC.kPairs, 0);
  CREMA_UNROLL for (int i = 0; i < kC.kPairs; ++i) {
    const Vector even = dot(i, kC.kPairs - 1, 2), odd = dot(i, kC.kPairs - 1, 1);
    out[2 * i + 1] = AddScaled(even, kC.powers[i][1], odd);
    out[2 * i + 2] = AddScaled(even, -kC.powers[i][1], odd);
  }
  out[kPoints - 1] = dot(kC.kPairs, kC.kPairs, 1);
  return out;
}

// V·c
template <int kPoints, int kTerms>
HWY_INLINE Line<kPoints> Evaluate(const Line<kTerms>& c) {
  constexpr auto& kC = kConstants<kPoints>;
  Line<kPoints> out;
  out[0] = c[0];
  CREMA_UNROLL for (int i = 0; i < kC.kPairs; ++i) {
    Vector parts[2] = {c[0], c[1]};  // The even terms, and the odd ones divided by p.
    CREMA_UNROLL for (int k = 2; k < kTerms; ++k) {
      parts[k % 2] = AddScaled(parts[k % 2], kC.powers[i][k - k % 2], c[k]);
    }
    out[2 * i + 1] = AddScaled(parts[0], kC.powers[i][1], parts[1]);
    out[2 * i + 2] = AddScaled(parts[0], -kC.powers[i][1], parts[1]);
  }
  out[kPoints - 1] = c[kTerms - 1];
  return out;
}

// Vᵀ·v
template <int kTerms, int kPoints>
HWY_INLINE Line<kTerms> Collect(const Line<kPoints>& v) {
  constexpr auto& kC = kConstants<kPoints>;
  Line<kTerms> out;
  CREMA_UNROLL for (int i = 0; i < kC.kPairs; ++i) {
    const Vector plus = v[2 * i + 1], minus = v[2 * i + 2];
    const Vector parts[2] = {hn::Add(plus, minus), hn::Sub(plus, minus)};
    CREMA_UNROLL for (int k = 0; k < kTerms; ++k) {
      out[k] = i == 0 ? parts[k % 2] : AddScaled(out[k], kC.powers[i][k], parts[k % 2]);
    }
  }
  out[0] = hn::Add(out[0], v[0]);
  out[kTerms - 1] = hn::Add(out[kTerms - 1], v[kPoints - 1]);
  return out;
}

// S·v
template <int kPoints>
HWY_INLINE Line<kPoints> Scale(Line<kPoints> v) {
  CREMA_UNROLL for (int i = 0; i < kPoints - 1; ++i) {
    v[i] = hn::Mul(v[i], Splat(kConstants<kPoints>.scales[i]));
  }
  return v;
}

struct Extent {
  int rows, columns;
};

// Transforms a patch of read(i, j) down its columns and then along its rows, and calls write(i,
// row) with each row of the result. transform(line, Constant<size>()) gives a line of that size.
// With two axes the outer loops stay rolled: unrolled, they have more addresses than there are
// registers, and computing and spilling those costs more than the sums.
template <Extent kFrom, Extent kTo, class Read, class Transform, class Write>
HWY_INLINE void TransformPatch(const Read& read, const Transform& transform, const Write& write) {
  if constexpr (kFrom.rows == 1) {
    Line<kFrom.columns> row;
    CREMA_UNROLL for (int j = 0; j < kFrom.columns; ++j) row[j] = read(0, j);
    write(0, transform(row, Constant<kTo.columns>()));
  } else {
    Line<kFrom.columns> rows[kTo.rows];
#pragma GCC unroll 1
    for (int j = 0; j < kFrom.columns; ++j) {
      Line<kFrom.rows> column;
      CREMA_UNROLL for (int i = 0; i < kFrom.rows; ++i) column[i] = read(i, j);
      // This is not const, because GCC 12 would then keep it in memory.
      Line<kTo.rows> transformed = transform(column, Constant<kTo.rows>());
      CREMA_UNROLL for (int i = 0; i < kTo.rows; ++i) rows[i][j] = transformed[i];
    }
    if constexpr (kFrom.columns == 1) {
      CREMA_UNROLL for (int i = 0; i < kTo.rows; ++i) write(i, rows[i]);
    } else {
#pragma GCC unroll 1
      for (int i = 0; i < kTo.rows; ++i) write(i, transform(rows[i], Constant<kTo.columns>()));
    }
  }
}

}  // namespace crema::cpu::HWY_NAMESPACE::toom_cook
HWY_AFTER_NAMESPACE();

#endif
