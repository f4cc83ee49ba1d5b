// The arguments of each kernel, as a module lays them out. The descriptions in ../src say what they mean.
#pragma once

#include <cstddef>
#include <cstdint>

// Code for several instruction sets is linked together, so nothing that they share may exist as a function.
#define RT_INLINE [[gnu::always_inline]] inline

namespace rt::kernels {

using Index = ptrdiff_t;

template <typename T>
struct Tensor {
  T* base;
  size_t offset;
  RT_INLINE T* data() const { return base + offset; }
};
using Input = Tensor<const float>;
using Output = Tensor<float>;

template <typename Stored, typename Used>
struct Scalar {
  Stored value;
  uint32_t ignored;
  RT_INLINE operator Used() const { return value; }
};
using Int = Scalar<int32_t, Index>;
using Flag = Scalar<int32_t, bool>;
using Float = Scalar<float, float>;

struct Workgroup {
  uint64_t index, count;
};

enum class Activation : int32_t {
  kNone,
  kClamp,
  kLeakyRelu,
  kGelu,
  kGeluTanh,
  kSwish,
  kSigmoid,
  kTanh,
  kHardSigmoid,
  kHardSwish,
};
enum class Residual : int32_t { kNone, kBeforeActivation, kAfterActivation };
enum class PoolMode : int32_t { kMax, kAverage, kAverageWithPadding };
enum class Cell : int32_t { kTanh, kRelu, kGru, kGruResetAfter, kLstm };

struct EndingScalars {
  Flag has_bias;
  Scalar<Activation, Activation> activation;
  Float alpha, beta;
  Scalar<Residual, Residual> residual_mode;
};

struct HeadView {
  Int offset, batch_stride, head_stride, row_stride;
};

struct MatrixView {
  Int offset, outer_stride, inner_stride, row_stride, column_stride;
};

struct WindowScalars {
  Int batch, height, width, channels, out_height, out_width, kernel_height, kernel_width;
  Int stride_height, stride_width, dilation_height, dilation_width, pad_top, pad_left;
};

template <typename Weight>
struct LinearParameters {
  Input x;
  Tensor<const Weight> weights;
  Input bias, residual;
  Output y;
  Int rows, columns, depth, x_offset, x_row_stride;
  EndingScalars ending;
  Workgroup group;
};

struct MatmulParameters {
  Input a, b;
  Output y;
  Int outer, inner, rows, columns, depth;
  MatrixView a_view, b_view;
  Workgroup group;
};

struct AttentionParameters {
  Input q, k, v, mask;
  Output y;
  Int batch, heads, key_heads, queries, keys, head_size, value_size;
  HeadView q_view, k_view, v_view, mask_view;
  Int mask_column_stride, y_batch_stride, y_head_stride, y_row_stride;
  Float scale;
  Flag has_mask, is_causal;
  Int causal_offset;
  Flag zeroes_masked_rows;
  Workgroup group;
};

struct PagedScalars {
  Int rows, key_heads, head_size, pages, sequence_count, table_width;
};

struct CacheWriteParameters {
  Input k, v, rotation;
  Tensor<const int32_t> sequences;
  Output y;
  PagedScalars paged;
  Int k_offset, k_row_stride, v_offset, v_row_stride;
  Workgroup group;
};

struct PagedAttentionParameters {
  Input q, rotation;
  Tensor<const int32_t> sequences;
  Input cache;
  Output y;
  PagedScalars paged;
  Int q_offset, q_row_stride, heads, window;
  Float scale;
  Workgroup group;
};

struct NormParameters {
  Input x, scale, shift;
  Output y;
  Int rows, columns;
  Float epsilon;
  Flag is_rms, has_scale, has_shift;
  Workgroup group;
};

struct SoftmaxParameters {
  Input x;
  Output y;
  Int rows, columns;
  Workgroup group;
};

struct RotaryParameters {
  Input x, cos, sin;
  Output y;
  Int batch, heads, rows, size;
  HeadView x_view, cos_view, sin_view;
  Flag is_interleaved;
  Workgroup group;
};

struct ConvParameters {
  Input x, weights, bias, residual;
  Output y;
  WindowScalars window;
  Int out_channels, groups;
  EndingScalars ending;
  Workgroup group;
};

struct DepthwiseParameters {
  Input x, weights, bias, residual;
  Output y;
  WindowScalars window;
  EndingScalars ending;
  Workgroup group;
};

struct PoolParameters {
  Input x;
  Output y;
  WindowScalars window;
  Int pad_bottom, pad_right;
  Scalar<PoolMode, PoolMode> mode;
  Workgroup group;
};

struct BlocksParameters {
  Input x;
  Tensor<const char> weights;
  Input bias, residual;
  Output y;
  Int rows, columns, depth, x_offset, x_row_stride;
  Int bits, block_size;
  Flag has_half_scales, has_zeros, has_offsets, rounds_x;
  EndingScalars ending;
  Workgroup group;
};

struct RangeParameters {
  Input x;
  Output y;
  Int length;
  Workgroup group;
};

struct QuantizeParameters {
  Input x, quantization;
  Tensor<uint8_t> y;
  Int length;
  Flag is_range;
  Int low, high;
  Workgroup group;
};

struct IntegerToF32Parameters {
  Tensor<const uint8_t> x;
  Tensor<const char> weights;
  Input quantization, bias, residual;
  Output y;
  WindowScalars window;
  Int out_channels;
  Flag is_signed, is_range, has_zeros;
  EndingScalars ending;
  Workgroup group;
};

struct IntegerToI8Parameters {
  Tensor<const uint8_t> x;
  Tensor<const char> weights;
  Input quantization, bias;
  Tensor<const uint8_t> residual;
  Tensor<uint8_t> y;
  WindowScalars window;
  Int out_channels;
  Flag is_signed, is_range, has_zeros, has_bias, has_residual;
  Float sum_scale;
  Int sum_low, sum_high;
  Float residual_scale;
  Int residual_zero;
  Flag is_residual_signed;
  Float y_scale;
  Int y_zero, y_low, y_high;
  Workgroup group;
};

struct RecurrentParameters {
  Input x, weights, bias, initial;
  Tensor<const int32_t> lengths;
  Output y;
  Int steps, batch, directions, hidden;
  Scalar<Cell, Cell> cell;
  Flag is_reversed, has_initial, has_lengths;
  Workgroup group;
};

}  // namespace rt::kernels
