// Products that skip the words of x that are zero.
// Highway's kind of guard lets it in once for each target.
#if defined(POINTMILL_CPU_SPARSE_LOOPS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POINTMILL_CPU_SPARSE_LOOPS_H
#undef POINTMILL_CPU_SPARSE_LOOPS_H
#else
#define POINTMILL_CPU_SPARSE_LOOPS_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "backend/cpu/dense_loops.h"

HWY_BEFORE_NAMESPACE();
namespace pointmill::cpu::HWY_NAMESPACE {

// A sparse row shares no weights with its neighbours, so its own sums must keep two multipliers
// with a latency of 4 busy: 8 vectors or more. That takes a load for each, which pays only here.
constexpr bool sparse_pays = HWY_ARCH_X86 && lanes >= 8;

/// A block of weights takes 16 KB with AVX2 and 32 KB with AVX-512, and so stays in the L1 cache.
template <typename Operands>
constexpr int block_depth = 512 / Operands::sparse_vectors;
template <typename Operands>
constexpr int sparse_width = Operands::sparse_vectors* lanes;

/// Some operands multiply two small words at once for less than two others cost. Their lists have
/// two ends: that of the words which go singly, and that of the rest.
template <typename Operands>
constexpr bool pairs_words = requires {
  Operands::large_bits;
};
template <typename Operands>
constexpr int list_ends = pairs_words<Operands> ? 2 : 1;

template <typename Operands>
void drop_zeros(Matrix x, int rows, SparseRows& sparse) {
  constexpr hn::DFromV<typename Operands::Sum> words;
  const auto lane_offsets = hn::Mul(hn::Iota(integers, 0), hn::Set(integers, panel_width));
  float* const values = sparse.values;
  std::int32_t* const offsets = sparse.offsets;
  std::int32_t* end = sparse.ends;
  std::int32_t count = 0;
  for (int first = 0; first < x.channels; first += block_depth<Operands>) {
    const int last = std::min(first + block_depth<Operands>, x.channels);
    for (int row = 0; row < rows; ++row) {
      const auto list = [&](const auto& is_wanted) HWY_ATTR {
        for (int c = first; c < last; c += lanes) {
          const Vector value = hn::Load(floats, x.row(row) + c);
          const auto kept = hn::And(hn::RebindMask(floats, is_wanted(hn::BitCast(words, value))),
                                    hn::FirstN(floats, HWY_MIN(lanes, last - c)));
          const auto offset = hn::Add(lane_offsets, hn::Set(integers, c * panel_width));
          hn::StoreU(hn::Compress(offset, hn::RebindMask(integers, kept)), integers,
                     offsets + count);
          hn::StoreU(hn::Compress(value, kept), floats, values + count);
          count += static_cast<std::int32_t>(hn::CountTrue(floats, kept));
        }
      };
      const auto is_live = [&](auto word)
                               HWY_ATTR { return hn::Not(hn::Eq(word, hn::Zero(words))); };
      if constexpr (pairs_words<Operands>) {
        const auto is_large = [&](Integers word) HWY_ATTR {
          return is_live(hn::And(word, hn::Set(integers, Operands::large_bits)));
        };
        list(is_large);
        const std::int32_t singles = count;
        list([&](Integers word) HWY_ATTR { return hn::AndNot(is_large(word), is_live(word)); });
        *end++ = singles + (count - singles) % 2;
      } else {
        list(is_live);
      }
      *end++ = count;
    }
  }
  sparse.count = count;
}

template <typename Operands>
using Panels = std::array<const float*, Operands::sparse_vectors / panel_vectors>;

/// Adds one block of the depth to each row's sums in `block`. Inlined, it would run out of
/// registers for the panels.
template <typename Operands>
HWY_NOINLINE void add_lists(const SparseRows& x, int first_list, int rows, bool from_zero,
                            const Panels<Operands>& shared, float* block) {
  using Sum = typename Operands::Sum;
  constexpr int sparse_vectors = Operands::sparse_vectors;
  const Panels<Operands> panels = shared;
  const float* const values = x.values;
  const std::int32_t* const offsets = x.offsets;
  const std::int32_t* ends = x.ends + first_list * list_ends<Operands>;
  std::int64_t next = first_list == 0 ? 0 : ends[-1];
  const auto weights = [&](std::int64_t word, int v) HWY_ATTR {
    return hn::Load(floats, panels[v / panel_vectors] + offsets[word] + v % panel_vectors * lanes);
  };
  for (int row = 0; row < rows; ++row, block += sparse_width<Operands>) {
    Sum sums[sparse_vectors];
    POINTMILL_UNROLLED for (int v = 0; v < sparse_vectors; ++v) {
      sums[v] = from_zero ? hn::Zero(hn::DFromV<Sum>()) : load_sum<Sum>(block + v * lanes);
    }
    for (const std::int64_t end = *ends++; next < end; ++next) {
      const Vector value = hn::Set(floats, values[next]);
      POINTMILL_UNROLLED for (int v = 0; v < sparse_vectors; ++v) {
        sums[v] = Operands::multiply_add(value, weights(next, v), sums[v]);
      }
    }
    if constexpr (pairs_words<Operands>) {
      for (const std::int64_t end = *ends++; next < end; next += 2) {
        const Vector one = hn::Set(floats, values[next]);
        const Vector other = hn::Set(floats, values[next + 1]);
        POINTMILL_UNROLLED for (int v = 0; v < sparse_vectors; ++v) {
          sums[v] =
              Operands::multiply_add(one, weights(next, v), other, weights(next + 1, v), sums[v]);
        }
      }
    }
    POINTMILL_UNROLLED for (int v = 0; v < sparse_vectors; ++v) {
      hn::Store(hn::BitCast(floats, sums[v]), floats, block + v * lanes);
    }
  }
}

template <typename Operands>
void multiply_sparse(const Product& shared, const SparseRows& x) {
  constexpr int width = sparse_width<Operands>;
  Product product = shared;
  alignas(64) float block[usual_tile_rows * width];
  const int parts = divide_up(product.x.channels, block_depth<Operands>);
  // If the weights are one block, the sums of a few rows at a time stay in the L1 cache with them.
  const int step = parts == 1 ? block_depth<Operands> / 4 : usual_tile_rows;
  for (int& column = product.first_column; column + width <= product.end_column; column += width) {
    Panels<Operands> panels;
    for (int i = 0; i < std::ssize(panels); ++i) {
      panels[i] = product.weights + (column + i * panel_width) * product.column_step;
    }
    for (int row = 0; row < product.rows; row += step) {
      const int rows = std::min(step, product.rows - row);
      for (int part = 0; part < parts; ++part) {
        add_lists<Operands>(x, part * product.rows + row, rows, part == 0, panels, block);
      }
      finish_block<typename Operands::Sum>(product, row, column, {block, width, width}, rows);
    }
  }
  multiply<Operands>(product);  // The columns that are left.
}

}  // namespace pointmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
