// The tiles of products of integers. They alone differ between the instruction sets that share a type of vector.
#pragma once

#include <cstring>

#include "cpu/blocks.h"
#include "cpu/kernels.h"

namespace rt::kernels::RT_SET {

inline constexpr Index kSumsStride = kMaxPanels * kPanel;
inline constexpr Index kMaxDotRows = 32;

// sums = a * b, in rows of kSumsStride.
struct ByteTile {
  // Zeros fill each row up to a multiple of 64 bytes, and kMaxDotRows rows may be read.
  const uint8_t* a;
  Index a_row_bytes;
  const char* b;
  Index b_panel_bytes, quads;
  uint32_t* sums;
  // Each quad prefetches from here, and moves on by so many bytes.
  const char* upcoming;
  Index upcoming_step;
};

template <typename Tile>
struct DotTiles {
  Index max_rows, max_panels;
  void (*multiply)(const Tile& tile, Index rows, Index panels);
  // Whether the bytes of a `ByteTile`'s a are signed.
  bool is_signed = false;
};

bool IntegerProductToF32(const IntegerToF32Parameters& p, Share share, const DotTiles<ByteTile>& tiles);
bool IntegerProductToI8(const IntegerToI8Parameters& p, Share share, const DotTiles<ByteTile>& tiles);
bool LinearInBlocks(const BlocksParameters& p, Share share, const DotTiles<BlockTile>& tiles);

template <auto kKernel, const auto& kTiles, typename Parameters>
bool WithTiles(const Parameters& p, Share share) {
  return kKernel(p, share, kTiles);
}

template <const DotTiles<ByteTile>& kTiles>
rt_kernel FindIntegerProduct(const char* symbol) {
  if (strcmp(symbol, "rt_product_i8_to_f32_v1") == 0)
    return Enter<WithTiles<IntegerProductToF32, kTiles, IntegerToF32Parameters>>;
  if (strcmp(symbol, "rt_product_i8_to_i8_v1") == 0)
    return Enter<WithTiles<IntegerProductToI8, kTiles, IntegerToI8Parameters>>;
  return nullptr;
}

rt_kernel FindDotKernel(const char* symbol);

// Calls `Form<rows, panels>::Run(tile)`.
template <template <int, int> typename Form, int kRows, int kPanels, typename Tile>
RT_INLINE void RunForm(const Tile& tile, Index rows, Index panels) {
  static constexpr auto kForms = []<int... kForm>(std::integer_sequence<int, kForm...>) {
    struct {
      void (*at[sizeof...(kForm)])(const Tile&);
    } forms = {{Form<kForm / kPanels + 1, kForm % kPanels + 1>::Run...}};
    return forms;
  }
  (std::make_integer_sequence<int, kRows * kPanels>{});
  kForms.at[(rows - 1) * kPanels + panels - 1](tile);
}

}  // namespace rt::kernels::RT_SET
