// narrowmm for C99, and for any language that can call it.
//
// Each function stands for one of the C++ interface, gives the same bits and
// has the same limits. In short:
//
// - A function that can fail returns a status. On failure it has written
//   nothing, but for setting a new handle to NULL, and narrowmm_last_error
//   tells why. None aborts or throws.
// - Each handle has a destroy function, which takes NULL too. Functions that
//   only tell a property give 0 or NULL for NULL. Weights, experts, files and
//   encoders never change, so threads may share them.
// - `context` and `options` may be NULL. No other pointer may, unless it is
//   said to, or points to no elements.
// - An options struct starts with its own size, and zero is the default of
//   every other field: `narrowmm_matmul_options o = {.size = sizeof o};`. Later
//   releases only append fields, so old callers keep working. One that is
//   longer than this library knows must be zero from there on.
// - Nothing is kept of an argument, unless that is said.

#ifndef NARROWMM_C_NARROWMM_H_
#define NARROWMM_C_NARROWMM_H_

// NOLINTBEGIN(readability-identifier-naming, modernize-use-using): this is C.

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Such as "0.3.0".
const char* narrowmm_version(void);

// ---- Errors ----

typedef int32_t narrowmm_status;
enum {
  NARROWMM_OK = 0,
  NARROWMM_INVALID_ARGUMENT = 1,
  NARROWMM_OUT_OF_MEMORY = 2,        // Also for too little lent scratch.
  NARROWMM_FAILED_PRECONDITION = 3,  // Such as a context that is in use.
  NARROWMM_NOT_FOUND = 4,
  NARROWMM_OTHER_ERROR = 5
};

// One line on the calling thread's last failure, or "" before any. It lasts
// until that thread's next.
const char* narrowmm_last_error(void);

// ---- Matrices ----

typedef int32_t narrowmm_type;
enum {
  NARROWMM_F32 = 1,
  NARROWMM_F16 = 2,
  NARROWMM_BF16 = 3,
  NARROWMM_I8 = 4,
  NARROWMM_U8 = 5,
  NARROWMM_I16 = 6,
  NARROWMM_I32 = 7,
  NARROWMM_I64 = 8,
  // GGUF's blocks, for keys and values alone.
  NARROWMM_Q8_0 = 9,
  NARROWMM_Q4_0 = 10
};

// A row-major matrix in the caller's memory, aligned as its elements are. An
// output's must be writable, and share no element with an input. One that is
// all zero has no elements and any type, and stands for one that is left out.
typedef struct narrowmm_matrix {
  const void* data;
  narrowmm_type type;
  int64_t rows;
  int64_t cols;
  int64_t stride;  // Elements from one row to the next; 0 stands for `cols`.
} narrowmm_matrix;

// As a block size: one block for each row.
#define NARROWMM_WHOLE_ROW ((int64_t)1 << 40)

// ---- Threads, scratch and instruction sets ----

typedef struct narrowmm_executor narrowmm_executor;

// A pool of `threads`, the caller's included. They sleep between calls, unless
// `spin` is set.
narrowmm_status narrowmm_executor_create_pool(int32_t threads, int32_t spin,
                                              narrowmm_executor** executor);

// Must call task(job, 0) to task(job, count - 1), once each, in any order and
// on any threads, and return when all have. Tasks never wait on each other.
typedef void (*narrowmm_parallel_for)(void* host, int32_t count,
                                      void (*task)(void* job, int32_t index),
                                      void* job);

// An executor over the host's own pool, which runs `concurrency` tasks at once.
narrowmm_status narrowmm_executor_create(int32_t concurrency,
                                         narrowmm_parallel_for parallel_for,
                                         void* host,
                                         narrowmm_executor** executor);
int32_t narrowmm_executor_concurrency(const narrowmm_executor* executor);
void narrowmm_executor_destroy(narrowmm_executor* executor);

// What a call may use besides its arguments. It serves one call at a time, and
// keeps its scratch, so that repeating a call allocates nothing.
typedef struct narrowmm_context narrowmm_context;

narrowmm_status narrowmm_context_create(narrowmm_context** context);
void narrowmm_context_destroy(narrowmm_context* context);

// In these four, NULL restores the default.

// The executor must outlive its use. By default calls stay on their thread.
narrowmm_status narrowmm_context_set_executor(narrowmm_context* context,
                                              narrowmm_executor* executor);

// Lends memory of any alignment, so that calls never allocate scratch.
narrowmm_status narrowmm_context_set_scratch(narrowmm_context* context,
                                             void* scratch, size_t bytes);

// Forces an instruction set, by a name that narrowmm_supported_isa gives.
narrowmm_status narrowmm_context_set_isa(narrowmm_context* context,
                                         const char* isa);

// For hosts that call a product, attention, or a rowwise or recurrent function
// from each of their own threads. Each thread has a context, all are lent the
// same scratch, and each makes the same call once for each phase, with the
// host's barrier after it.
#define NARROWMM_PHASES 2
typedef struct narrowmm_share {
  int32_t thread;
  int32_t threads;
  int32_t phase;
} narrowmm_share;
narrowmm_status narrowmm_context_set_share(narrowmm_context* context,
                                           const narrowmm_share* share);

// Says that no cache holds the weights, which changes only their prefetching.
narrowmm_status narrowmm_context_set_cold_weights(narrowmm_context* context,
                                                  int32_t cold);

// The names of this CPU's instruction sets, best first, and then NULL.
const char* narrowmm_supported_isa(size_t index);

// ---- Quantizing and converting ----

// Set `scale` or its reciprocal `multiplier`, and leave the other 0.
typedef struct narrowmm_quantization {
  float scale;
  float multiplier;
  int32_t zero_point;
  // Asks for ONNX's rule: it divides by `scale`, and I8 saturates at -128.
  int32_t onnx;
} narrowmm_quantization;

// From F32 to I8, U8 or I16: round(value * multiplier) + zero point, saturated.
narrowmm_status narrowmm_quantize(narrowmm_matrix in,
                                  narrowmm_quantization quantization,
                                  narrowmm_matrix out,
                                  narrowmm_context* context);
// ONNX's DynamicQuantizeLinear, from F32 to U8. It tells what it chose.
narrowmm_status narrowmm_quantize_dynamic(narrowmm_matrix in,
                                          narrowmm_matrix out,
                                          narrowmm_quantization* chosen,
                                          narrowmm_context* context);
// And back: (code - zero point) * scale.
narrowmm_status narrowmm_dequantize(narrowmm_matrix in,
                                    narrowmm_quantization quantization,
                                    narrowmm_matrix out,
                                    narrowmm_context* context);
// From F32 to F16 or BF16, or back.
narrowmm_status narrowmm_convert(narrowmm_matrix in, narrowmm_matrix out,
                                 narrowmm_context* context);

// Activations that are quantized once, for any number of products. Value (m, k)
// is codes(m, k) * scales(m, k / block) + offsets(m, k / block).
typedef struct narrowmm_blocks {
  int64_t block;
  narrowmm_matrix codes;    // I8.
  narrowmm_matrix scales;   // F32.
  narrowmm_matrix offsets;  // F32, or left out.
} narrowmm_blocks;

// From F32 into the memory that `out` describes, and back.
narrowmm_status narrowmm_quantize_blocks(narrowmm_matrix in,
                                         narrowmm_blocks out,
                                         narrowmm_context* context);
narrowmm_status narrowmm_dequantize_blocks(narrowmm_blocks in,
                                           narrowmm_matrix out,
                                           narrowmm_context* context);

// ---- Dense weights ----

// An N x K matrix of packed weights.
typedef struct narrowmm_weights narrowmm_weights;

// The classes that packed bytes belong to. Several formats may share one.
typedef int32_t narrowmm_kind;
enum {
  NARROWMM_KIND_INT4 = 1,
  NARROWMM_KIND_BLOCK_INT8 = 2,
  NARROWMM_KIND_INT8 = 3,
  NARROWMM_KIND_INT16 = 4,
  NARROWMM_KIND_FP16 = 5,
  NARROWMM_KIND_SPARSE = 6,  // Only from narrowmm_packed_kind.
  NARROWMM_KIND_BF16 = 7,
  NARROWMM_KIND_F32 = 8,
  NARROWMM_KIND_FP8 = 9
};

// What a code q stands for, with its block's scale s and shift.
typedef int32_t narrowmm_form;
enum {
  NARROWMM_SYMMETRIC = 0,   // s * q, and for int4 s * (q - 8)
  NARROWMM_ZERO_POINT = 1,  // s * (q - shift), for int4 and imported int8
  NARROWMM_OFFSET = 2       // s * q + shift
};

// Setting a field that the format does not have is an error.
typedef struct narrowmm_pack_options {
  size_t size;
  int64_t block;       // int4, block int8. By default 32.
  narrowmm_form form;  // int4, block int8.
  int32_t per_tensor;  // int8, int16: one scale, not one for each channel.
  // The matrix has a column for each channel. Not for codes that have blocks.
  int64_t k_by_n;
  // int4 and GGUF's types, from values: what each of the K columns' squared
  // error counts for.
  const float* importance;
  size_t importance_count;
} narrowmm_pack_options;

// The formats that can be packed, such as "int4" and "Q4_K", and then NULL.
const char* narrowmm_format_name(size_t index);

// Quantizes or rounds F32, F16 or BF16 values to the format with that name.
// "int8" has blocks, unless its block is NARROWMM_WHOLE_ROW.
narrowmm_status narrowmm_weights_pack_as(const char* format,
                                         narrowmm_matrix values,
                                         const narrowmm_pack_options* options,
                                         narrowmm_context* context,
                                         narrowmm_weights** weights);
// The same by kind.
narrowmm_status narrowmm_weights_pack(narrowmm_kind kind,
                                      narrowmm_matrix values,
                                      const narrowmm_pack_options* options,
                                      narrowmm_context* context,
                                      narrowmm_weights** weights);

// Takes weights that are quantized already, and loses nothing.
//
//   int4         U8 codes from 0 to 15  `scales` and `shifts` are F32, N x the
//   block int8   I8 codes               blocks; a symmetric form has no shifts
//   int8         I8 or U8 codes         `scales` is 1 x 1 or 1 x N, as are any
//   int16        I16 codes              shifts: zero points of the codes' type
narrowmm_status narrowmm_weights_from_codes(
    narrowmm_kind kind, narrowmm_matrix codes, narrowmm_matrix scales,
    narrowmm_matrix shifts, const narrowmm_pack_options* options,
    narrowmm_weights** weights);

// New weights whose row i is row channels[i] of these.
narrowmm_status narrowmm_weights_select(const narrowmm_weights* weights,
                                        const int64_t* channels, size_t count,
                                        narrowmm_weights** selected);

// Writes out.rows rows from `first_row` on, as F32.
narrowmm_status narrowmm_weights_unpack(const narrowmm_weights* weights,
                                        int64_t first_row, narrowmm_matrix out);

// `block` and `form` are 0 where the format has no choice of them.
typedef struct narrowmm_format {
  const char* name;
  int64_t block;
  narrowmm_form form;
} narrowmm_format;

narrowmm_format narrowmm_weights_format(const narrowmm_weights* weights);
narrowmm_kind narrowmm_weights_kind(const narrowmm_weights* weights);
int64_t narrowmm_weights_rows(const narrowmm_weights* weights);
int64_t narrowmm_weights_cols(const narrowmm_weights* weights);
void narrowmm_weights_destroy(narrowmm_weights* weights);

// ---- Packed bytes ----

typedef struct narrowmm_bytes {
  const void* data;
  size_t size;
} narrowmm_bytes;

// All of the weights, to store. They are the same from every CPU, every later
// release opens them, and they last as long as `weights`.
narrowmm_bytes narrowmm_weights_bytes(const narrowmm_weights* weights);

// Weights that refer to such bytes, which must start at a multiple of 64, stay
// unchanged and outlive them.
narrowmm_status narrowmm_weights_view(narrowmm_bytes bytes,
                                      narrowmm_weights** weights);

narrowmm_status narrowmm_packed_kind(narrowmm_bytes bytes, narrowmm_kind* kind);

// ---- Dense products ----

typedef struct narrowmm_channels {
  int64_t first;
  int64_t count;
} narrowmm_channels;

typedef int64_t narrowmm_activation;
enum {
  NARROWMM_NO_ACTIVATION = 0,
  NARROWMM_SILU = 1,
  NARROWMM_GELU = 2,
  NARROWMM_GELU_TANH = 3
};

// y = activation(clamp(alpha * product + bias + beta * y, min, max))
//
// Setting a field that the product does not have is an error.
typedef struct narrowmm_matmul_options {
  size_t size;
  const float* alpha;  // By default 1.
  const float* beta;   // By default 0, with which y is not read.
  const float* min;
  const float* max;
  const float* bias;  // One for each column of y.
  size_t bias_count;
  narrowmm_activation activation;
  const narrowmm_channels* channels;  // y has only these.

  // For blockwise weights and a floating-point x: its block, by default the
  // weights', and whether it gets offsets. Or it is not quantized at all, as is
  // the default for weights that `narrowmm pack --f32_activations` made.
  int64_t activation_block;
  int32_t activation_offsets;
  int32_t f32_activations;

  // For int8 and int16 weights: how a floating-point x is quantized, by default
  // with a scale for each row, or what an integer x stands for. With an I32 or
  // I64 y it has only a zero point.
  const narrowmm_quantization* quantization;
  // With such a y: a zero point for each row of x, in place of that one.
  const int32_t* row_zero_points;
  size_t row_zero_points_count;

  // What an I8 or U8 y stands for. Such a y needs it.
  const narrowmm_quantization* y_quantization;
  // For bf16 weights: rounds x to bf16, which is up to twice as fast. The sums
  // take each two k in reverse order, and count subnormal numbers as zero.
  int64_t bf16_activations;
} narrowmm_matmul_options;

// y[M x N] = x[M x K] * weights^T. x is F32, F16 or BF16. So is y, or else
// it is I8 or U8; a narrow y is rounded from the F32 result. With int8 weights
// x may also be I8 or U8, and with int16 weights I16; y may then be I32 or I64,
// for the exact sums with no scale.
narrowmm_status narrowmm_matmul(narrowmm_matrix x,
                                const narrowmm_weights* weights,
                                narrowmm_matrix y,
                                const narrowmm_matmul_options* options,
                                narrowmm_context* context);

// The same for N x K weights that are not packed. Each matrix is F32, F16 or
// BF16. It needs no scratch.
narrowmm_status narrowmm_matmul_unpacked(narrowmm_matrix x,
                                         narrowmm_matrix weights,
                                         narrowmm_matrix y,
                                         narrowmm_context* context);

// narrowmm_matmul for blockwise weights; or for int8 weights, if x has whole
// rows for blocks and no offsets.
narrowmm_status narrowmm_matmul_blocks(narrowmm_blocks x,
                                       const narrowmm_weights* weights,
                                       narrowmm_matrix y,
                                       const narrowmm_matmul_options* options,
                                       narrowmm_context* context);

// How much scratch to lend for a product of that many rows with these options.
// Without options, it is enough for any product of up to that many.
narrowmm_status narrowmm_matmul_scratch_bytes(
    int64_t rows, const narrowmm_weights* weights,
    const narrowmm_matmul_options* options, const narrowmm_context* context,
    size_t* bytes);

// ---- Importing ----

typedef struct narrowmm_tensor {
  const char* name;      // For messages. It may be NULL.
  const char* type;      // As GGUF or safetensors has it: "Q4_K", "BF16".
  const int64_t* shape;  // Outermost first.
  size_t dimensions;
  narrowmm_bytes data;
  int32_t column_major;
} narrowmm_tensor;

// A model's tensors, mapped read-only. The path is that of a GGUF, safetensors
// or npy file, a packed model, a safetensors index, the first shard of a split
// GGUF, or a folder with one of these.
typedef struct narrowmm_file narrowmm_file;

narrowmm_status narrowmm_file_open(const char* path, narrowmm_file** file);
// Fails if it has only some of a model's tensors, as a shard opened alone has.
narrowmm_status narrowmm_file_completeness(const narrowmm_file* file);
size_t narrowmm_file_tensor_count(const narrowmm_file* file);
// The tensor points into `file`.
narrowmm_status narrowmm_file_tensor(const narrowmm_file* file, size_t index,
                                     narrowmm_tensor* tensor);
narrowmm_status narrowmm_file_find(const narrowmm_file* file, const char* name,
                                   narrowmm_tensor* tensor);
void narrowmm_file_destroy(narrowmm_file* file);

typedef struct narrowmm_import_options {
  size_t size;
  int64_t exact_bf16;  // BF16 is kept as it is, whatever this says.
  int64_t exact_f32;   // F32 and F64 become f32, even if fp16 would do.
} narrowmm_import_options;

// The tensor's first dimension by all the rest. GGUF's block types, F16 and
// BF16 lose nothing. F32 and F64 are rounded to fp16, or become f32 if fp16
// cannot hold a value or would leave a row with a relative L2 error above 1e-3.
//
// A tensor whose data lies in an open narrowmm_file is taken as that file
// means it. NAME.weight is multiplied by NAME.scale, which the weights then
// carry in their bytes, and a layer that is stored K x N is turned. The same
// goes for experts, and for the scale in narrowmm_weights_view and
// narrowmm_import_channels. That one refuses K x N.
narrowmm_status narrowmm_weights_import(narrowmm_tensor tensor,
                                        const narrowmm_import_options* options,
                                        narrowmm_context* context,
                                        narrowmm_weights** weights);

// The same by name. A packed model's weights are used where they lie, with no
// copy, so `file` must outlive them.
narrowmm_status narrowmm_file_weights(const narrowmm_file* file,
                                      const char* name,
                                      const narrowmm_import_options* options,
                                      narrowmm_context* context,
                                      narrowmm_weights** weights);

// Importing into the host's memory, for narrowmm_weights_view to open. `packed`
// starts at a multiple of 64, and has the bytes that the first function tells.
// The second packs `channels`, which start at a multiple of 32 and end at one
// or at the last; tensor.data has just their rows.
narrowmm_status narrowmm_import_packed_bytes(
    narrowmm_tensor tensor, const narrowmm_import_options* options,
    size_t* bytes);
narrowmm_status narrowmm_import_channels(narrowmm_tensor tensor,
                                         narrowmm_channels channels,
                                         void* packed, size_t packed_bytes,
                                         const narrowmm_import_options* options,
                                         narrowmm_context* context);

// ONNX Runtime's MatMulNBits with 4 bits: its attributes, and its inputs as
// matrices with no gaps between rows. `b` is U8, and `scales` F32 or F16.
// `zero_points` is U8 with two in a byte, F32, F16, or left out.
narrowmm_status narrowmm_weights_import_matmul_nbits(
    int64_t n, int64_t k, int64_t block_size, narrowmm_matrix b,
    narrowmm_matrix scales, narrowmm_matrix zero_points,
    narrowmm_weights** weights);

// ---- Mixtures of experts ----

typedef struct narrowmm_experts narrowmm_experts;

// Refers to `weights`, which must outlive it. One that is never chosen may be
// NULL.
narrowmm_status narrowmm_experts_create(const narrowmm_weights* const* weights,
                                        size_t count,
                                        narrowmm_experts** experts);
// From a tensor of the shape experts x N x K.
narrowmm_status narrowmm_experts_import(narrowmm_tensor tensor,
                                        const narrowmm_import_options* options,
                                        narrowmm_context* context,
                                        narrowmm_experts** experts);
// The same by name, as narrowmm_file_weights.
narrowmm_status narrowmm_file_experts(const narrowmm_file* file,
                                      const char* name,
                                      const narrowmm_import_options* options,
                                      narrowmm_context* context,
                                      narrowmm_experts** experts);
size_t narrowmm_experts_count(const narrowmm_experts* experts);
// One expert's packed bytes; none for an index out of range.
narrowmm_bytes narrowmm_experts_bytes(const narrowmm_experts* experts,
                                      size_t index);
void narrowmm_experts_destroy(narrowmm_experts* experts);

// `chosen` is I32, M x C. Row m * C + c of y gets the product with expert
// chosen(m, c), of row m of x if that has M rows, or else of row m * C + c. The
// bias has each expert's values in turn.
narrowmm_status narrowmm_matmul_experts(narrowmm_matrix x,
                                        const narrowmm_experts* experts,
                                        narrowmm_matrix chosen,
                                        narrowmm_matrix y,
                                        const narrowmm_matmul_options* options,
                                        narrowmm_context* context);
narrowmm_status narrowmm_matmul_experts_blocks(
    narrowmm_blocks x, const narrowmm_experts* experts, narrowmm_matrix chosen,
    narrowmm_matrix y, const narrowmm_matmul_options* options,
    narrowmm_context* context);

// How much scratch to lend where y has up to that many rows.
narrowmm_status narrowmm_experts_scratch_bytes(
    int64_t rows, const narrowmm_experts* experts,
    const narrowmm_matmul_options* options, const narrowmm_context* context,
    size_t* bytes);

// ---- Sparse times dense ----

// Row r has the entries from offsets[r] up to offsets[r + 1].
typedef struct narrowmm_csr {
  int64_t rows;
  int64_t cols;
  narrowmm_type index_type;  // I32 or I64, for offsets and columns.
  const void* offsets;       // rows + 1 of them.
  const void* columns;
  const float* values;
  size_t entries;  // How many columns and values there are.
} narrowmm_csr;

typedef struct narrowmm_triple {
  int64_t row;
  int64_t col;
  float value;
} narrowmm_triple;

// An M x K sparse matrix, packed. Entries at one position add up.
typedef struct narrowmm_sparse narrowmm_sparse;

narrowmm_status narrowmm_sparse_from_csr(narrowmm_csr csr,
                                         narrowmm_sparse** sparse);
narrowmm_status narrowmm_sparse_from_triples(int64_t rows, int64_t cols,
                                             const narrowmm_triple* triples,
                                             size_t count,
                                             narrowmm_sparse** sparse);
narrowmm_status narrowmm_sparse_from_dense(narrowmm_matrix dense,
                                           narrowmm_sparse** sparse);
// From the text of a Matrix Market or smtx file.
narrowmm_status narrowmm_sparse_from_text(narrowmm_bytes text,
                                          narrowmm_sparse** sparse);
// Keeps F16, BF16 or I8 `values` in their type. They have no gaps, and take the
// place of csr.values. I8 needs F32 `scales`: one, or one for each row.
narrowmm_status narrowmm_sparse_from_narrow_csr(narrowmm_csr csr,
                                                narrowmm_matrix values,
                                                narrowmm_matrix scales,
                                                narrowmm_sparse** sparse);
// The same entries, rounded to F32, F16, BF16 or I8 with a scale for each row.
narrowmm_status narrowmm_sparse_as(const narrowmm_sparse* sparse,
                                   narrowmm_type type,
                                   narrowmm_sparse** rounded);
narrowmm_type narrowmm_sparse_type(const narrowmm_sparse* sparse);
// As narrowmm_weights_bytes and narrowmm_weights_view.
narrowmm_bytes narrowmm_sparse_bytes(const narrowmm_sparse* sparse);
narrowmm_status narrowmm_sparse_view(narrowmm_bytes bytes,
                                     narrowmm_sparse** sparse);
int64_t narrowmm_sparse_rows(const narrowmm_sparse* sparse);
int64_t narrowmm_sparse_cols(const narrowmm_sparse* sparse);
int64_t narrowmm_sparse_entries(const narrowmm_sparse* sparse);
void narrowmm_sparse_destroy(narrowmm_sparse* sparse);

// c = clamp(bias + a * b + (accumulate ? c : 0), min, max)
typedef struct narrowmm_spmm_options {
  size_t size;
  const float* min;
  const float* max;
  const float* bias;  // One for each row of c.
  size_t bias_count;
  int64_t accumulate;
} narrowmm_spmm_options;

// b is K x N and c is M x N, both F32.
narrowmm_status narrowmm_spmm(const narrowmm_sparse* a, narrowmm_matrix b,
                              narrowmm_matrix c,
                              const narrowmm_spmm_options* options,
                              narrowmm_context* context);
// For a matrix that is used once. It needs no scratch.
narrowmm_status narrowmm_spmm_csr(narrowmm_csr a, narrowmm_matrix b,
                                  narrowmm_matrix c,
                                  const narrowmm_spmm_options* options,
                                  narrowmm_context* context);
// How much scratch to lend where b has up to that many columns.
narrowmm_status narrowmm_spmm_scratch_bytes(int64_t cols,
                                            const narrowmm_sparse* a,
                                            const narrowmm_context* context,
                                            size_t* bytes);

// ---- Sums ----

typedef struct narrowmm_sum_options {
  size_t size;
  const float* scale;  // By default 1.
  int64_t accumulate;  // Adds to `out`.
} narrowmm_sum_options;

// `in` is F32, F16 or BF16. `out` has a value for each column, or for each row.
narrowmm_status narrowmm_sum_columns(narrowmm_matrix in, float* out,
                                     size_t count,
                                     const narrowmm_sum_options* options,
                                     narrowmm_context* context);
narrowmm_status narrowmm_sum_rows(narrowmm_matrix in, float* out, size_t count,
                                  const narrowmm_sum_options* options,
                                  narrowmm_context* context);
narrowmm_status narrowmm_sum_scratch_bytes(int64_t rows, int64_t cols,
                                           const narrowmm_context* context,
                                           size_t* bytes);

// ---- Norms, softmax, activations and RoPE ----
//
// Every matrix is F32, and y may be the very same one as an input.

typedef struct narrowmm_norm_options {
  size_t size;
  const float* gains;  // One for each column, as for the bias.
  size_t gains_count;
  const float* bias;
  size_t bias_count;
  const float* epsilon;             // By default 1e-5.
  const narrowmm_matrix* residual;  // Is added to x first.
  const narrowmm_matrix* sum;       // Gets x + residual. It may not be y.
} narrowmm_norm_options;

// y = x / sqrt(mean(x^2) + epsilon) * gains + bias, for each row.
narrowmm_status narrowmm_rms_norm(narrowmm_matrix x, narrowmm_matrix y,
                                  const narrowmm_norm_options* options,
                                  narrowmm_context* context);
// The same of x - mean(x).
narrowmm_status narrowmm_layer_norm(narrowmm_matrix x, narrowmm_matrix y,
                                    const narrowmm_norm_options* options,
                                    narrowmm_context* context);

// y = x / max(sqrt(sum(x^2)), epsilon) * gains + bias
narrowmm_status narrowmm_l2_norm(narrowmm_matrix x, narrowmm_matrix y,
                                 const narrowmm_norm_options* options,
                                 narrowmm_context* context);

// -Inf masks a value. A row of nothing else gives zeros, or their logarithm.
narrowmm_status narrowmm_softmax(narrowmm_matrix x, narrowmm_matrix y,
                                 narrowmm_context* context);
narrowmm_status narrowmm_log_softmax(narrowmm_matrix x, narrowmm_matrix y,
                                     narrowmm_context* context);

narrowmm_status narrowmm_activate(narrowmm_activation activation,
                                  narrowmm_matrix x, narrowmm_matrix y,
                                  narrowmm_context* context);
// y = activation(gate) * up
narrowmm_status narrowmm_activate_gated(narrowmm_activation activation,
                                        narrowmm_matrix gate,
                                        narrowmm_matrix up, narrowmm_matrix y,
                                        narrowmm_context* context);

typedef int32_t narrowmm_function;
enum {
  NARROWMM_EXP = 0,
  NARROWMM_LOG = 1,
  NARROWMM_SIGMOID = 2,
  NARROWMM_SOFTPLUS = 3,
  NARROWMM_TANH = 4
};

narrowmm_status narrowmm_apply(narrowmm_function function, narrowmm_matrix x,
                               narrowmm_matrix y, narrowmm_context* context);
// y = x * scale + shift, rounded once.
narrowmm_status narrowmm_scale_and_shift(narrowmm_matrix x, float scale,
                                         float shift, narrowmm_matrix y,
                                         narrowmm_context* context);
// y = beta * x + (x > 0 ? positive * x^2 :
//                         negative * (expm1(min(x, epsilon)) - x))
narrowmm_status narrowmm_xielu(narrowmm_matrix x, float positive,
                               float negative, float beta, float epsilon,
                               narrowmm_matrix y, narrowmm_context* context);
// y = g * sigmoid(alpha * g) * (clamp(up, -limit, limit) + offset), where
// g = min(gate, limit).
narrowmm_status narrowmm_clamped_swiglu(narrowmm_matrix gate,
                                        narrowmm_matrix up, float limit,
                                        float alpha, float offset,
                                        narrowmm_matrix y,
                                        narrowmm_context* context);

// `columns` is I32, and gets as many of each row's columns as it has room for,
// the one with the largest value first unless `ascending` is set. Ties go from
// left to right.
narrowmm_status narrowmm_top_k(narrowmm_matrix x, int32_t ascending,
                               narrowmm_matrix columns,
                               narrowmm_context* context);

// As narrowmm::Yarn, with no defaults. The usual ones are {n, 32, 1, 1, 1}.
typedef struct narrowmm_yarn {
  double original_context;
  double beta_fast;
  double beta_slow;
  int64_t truncate;
  double extrapolation;
} narrowmm_yarn;

enum {
  NARROWMM_CONSECUTIVE_SECTIONS = 0,
  NARROWMM_INTERLEAVED_SECTIONS = 1,
  NARROWMM_RESTARTING_SECTIONS = 2
};

typedef struct narrowmm_rope_sections {
  int64_t pairs[4];  // How many follow each of a token's four positions.
  int64_t layout;
} narrowmm_rope_sections;

typedef struct narrowmm_rope_options {
  size_t size;
  int64_t head_size;   // By default a row is one head.
  int64_t rotated;     // How many of a head's values turn: by default all.
  int64_t halves;      // Pairs i with i + rotated / 2, and not 2i with 2i + 1.
  const double* base;  // By default 10000.
  const float* frequency_factors;  // One for each pair.
  size_t frequency_factors_count;
  int64_t first_rotated;
  const double* stretch;  // By default 1, as is the magnitude.
  const narrowmm_yarn* yarn;
  const double* magnitude;
  // With them, `positions` has four lists in turn, each with one for each row.
  const narrowmm_rope_sections* sections;
  int64_t backward;
} narrowmm_rope_options;

// Turns pair i of each head in row r by the angle
// positions[r] * base^(-2i / rotated) / frequency_factors[i] / stretch.
narrowmm_status narrowmm_rope(narrowmm_matrix x, const int32_t* positions,
                              size_t count, narrowmm_matrix y,
                              const narrowmm_rope_options* options,
                              narrowmm_context* context);

// ---- Recurrent layers ----
//
// Each takes some tokens of one sequence, a row for each, from `state` to
// `next_state`, which may be the same matrix. The state has a row for each
// column of y, and starts as zeros. All the matrices are F32.

// `weights` has a row of up to 16 taps for each channel, and the state one
// column fewer. `bias` may be NULL.
narrowmm_status narrowmm_causal_convolution(
    narrowmm_matrix x, narrowmm_matrix weights, const float* bias,
    size_t bias_count, narrowmm_matrix state, narrowmm_matrix next_state,
    narrowmm_matrix y, narrowmm_context* context);

// Head after head. A head of the keys has the state's columns, up to 256.
typedef struct narrowmm_delta_rule_inputs {
  narrowmm_matrix queries;
  narrowmm_matrix keys;
  narrowmm_matrix values;      // Their heads are a multiple of the keys'.
  narrowmm_matrix log_decays;  // For each of those, or each element of its key.
  narrowmm_matrix rates;       // For each of those heads.
} narrowmm_delta_rule_inputs;

// S = S * diag(exp(log_decay)); S += rate * (value - S * key) * key^T;
// y = S * query / sqrt(the size of a key)
narrowmm_status narrowmm_gated_delta_rule(
    const narrowmm_delta_rule_inputs* inputs, narrowmm_matrix state,
    narrowmm_matrix next_state, narrowmm_matrix y, narrowmm_context* context);

typedef struct narrowmm_scan_inputs {
  narrowmm_matrix x;      // Head after head.
  narrowmm_matrix steps;  // For each head, before the softplus.
  narrowmm_matrix a;      // A row for each head, of 1 column or the state's.
  narrowmm_matrix b;      // Group after group, each of the state's columns.
  narrowmm_matrix c;      // The same.
} narrowmm_scan_inputs;

// dt = softplus(step); h = h * exp(dt * a) + dt * x * b; y = dot(h, c)
narrowmm_status narrowmm_selective_scan(const narrowmm_scan_inputs* inputs,
                                        narrowmm_matrix state,
                                        narrowmm_matrix next_state,
                                        narrowmm_matrix y,
                                        narrowmm_context* context);

// ---- Attention ----

typedef struct narrowmm_kv_shape {
  int64_t heads;      // Of keys and values.
  int64_t head_size;  // Up to 576.
  int64_t capacity;   // In tokens.
} narrowmm_kv_shape;

// The keys and values of one sequence in one layer. Many threads may
// attend to it at once, while none changes it.
typedef struct narrowmm_kv_cache narrowmm_kv_cache;

// Each function that takes a shape is for fp16 and heads of one size. Its
// namesake with `_as` takes this too.
typedef struct narrowmm_kv_format {
  narrowmm_type type;  // F16, BF16, F32 or Q8_0; 0 stands for F16.
  int64_t value_size;  // Of a head; 0 stands for `head_size`.
} narrowmm_kv_format;

narrowmm_status narrowmm_kv_cache_create(narrowmm_kv_shape shape,
                                         narrowmm_kv_cache** cache);
narrowmm_status narrowmm_kv_cache_create_as(narrowmm_kv_shape shape,
                                            narrowmm_kv_format format,
                                            narrowmm_kv_cache** cache);

// A cache in the host's memory, which starts at a multiple of 64, has the bytes
// that the first function tells, and outlives it. For a `length` above 0, it
// must begin with narrowmm_kv_cache_bytes of a cache that held so many tokens,
// with the same heads, head size and format, from this release or an earlier
// one. What lies between the tokens is set to zero.
narrowmm_status narrowmm_kv_cache_bytes_for(narrowmm_kv_shape shape,
                                            size_t* bytes);
narrowmm_status narrowmm_kv_cache_view(narrowmm_kv_shape shape, void* memory,
                                       size_t bytes, int64_t length,
                                       narrowmm_kv_cache** cache);
narrowmm_status narrowmm_kv_cache_bytes_for_as(narrowmm_kv_shape shape,
                                               narrowmm_kv_format format,
                                               size_t* bytes);
narrowmm_status narrowmm_kv_cache_view_as(narrowmm_kv_shape shape,
                                          narrowmm_kv_format format,
                                          void* memory, size_t bytes,
                                          int64_t length,
                                          narrowmm_kv_cache** cache);

// Adds a token for each row. Both are F32, head after head. A finite value that
// the cache's type cannot hold is an error.
narrowmm_status narrowmm_kv_cache_append(narrowmm_kv_cache* cache,
                                         narrowmm_matrix keys,
                                         narrowmm_matrix values,
                                         narrowmm_context* context);
narrowmm_status narrowmm_kv_cache_truncate(narrowmm_kv_cache* cache,
                                           int64_t length);
// Moves the tokens to memory of its own, unless it has that capacity already.
narrowmm_status narrowmm_kv_cache_reserve(narrowmm_kv_cache* cache,
                                          int64_t capacity);

narrowmm_kv_shape narrowmm_kv_cache_shape(const narrowmm_kv_cache* cache);
narrowmm_kv_format narrowmm_kv_cache_format(const narrowmm_kv_cache* cache);
int64_t narrowmm_kv_cache_length(const narrowmm_kv_cache* cache);
// Its memory, as far as the tokens reach. It holds only the tokens and zeros.
narrowmm_bytes narrowmm_kv_cache_bytes(const narrowmm_kv_cache* cache);
void narrowmm_kv_cache_destroy(narrowmm_kv_cache* cache);

// A key's position is its index in its sequence.
typedef struct narrowmm_attention_options {
  size_t size;
  int64_t not_causal;  // A query sees the keys past its position too.
  int64_t window;      // It sees only keys less than this far away.
  // It sees only that many keys from the start. One for all, or one for each.
  const int64_t* lengths;
  size_t lengths_count;
  // Of each sequence's first query. By default they are its last tokens'.
  const int64_t* first_position;
  const float* scale;     // By default 1 / sqrt(head size).
  const float* soft_cap;  // Makes a score soft_cap * tanh(score / soft_cap).
  const float* sinks;  // For each head of the queries, a score with no value.
  size_t sinks_count;
  // F32, F16 or BF16, with a row for each query and a column for each key of
  // the longest sequence. It is added to the scores, and -Inf hides a key.
  const narrowmm_matrix* mask;
  // Head h of the queries takes matrix h % mask_heads. They are so many
  // elements apart, and by default follow each other.
  int64_t mask_heads;
  int64_t mask_head_stride;
  const float* slopes;  // For each head of the queries, a factor for the mask.
  size_t slopes_count;
  // Sums the keys in an order that follows from their bytes, so that the bits
  // do not depend on which rows hold them. An fp16 narrowmm_kv_cache refuses
  // it.
  int64_t by_content;
} narrowmm_attention_options;

// out = softmax(scale * queries * keys^T) * values. `queries` is F32 with a row
// for each token, and has a multiple of the cache's heads. `out` has as many
// rows and heads, of the values' size. If that is the keys', it may be the same
// matrix.
narrowmm_status narrowmm_attend(narrowmm_matrix queries,
                                const narrowmm_kv_cache* cache,
                                narrowmm_matrix out,
                                const narrowmm_attention_options* options,
                                narrowmm_context* context);
// How much scratch to lend for up to that many queries.
narrowmm_status narrowmm_attend_scratch_bytes(int64_t rows, int64_t query_heads,
                                              narrowmm_kv_shape shape,
                                              const narrowmm_context* context,
                                              size_t* bytes);
narrowmm_status narrowmm_attend_scratch_bytes_as(
    int64_t rows, int64_t query_heads, narrowmm_kv_shape shape,
    narrowmm_kv_format format, const narrowmm_context* context, size_t* bytes);

// Keys or values in the host's own memory. Head h of row r starts at
// data + r * row_stride + h * head_stride. Strides count bytes, and 0 leaves no
// gap.
typedef struct narrowmm_kv_rows {
  const void* data;
  narrowmm_type type;  // F32, F16, BF16, Q8_0 or Q4_0.
  int64_t head_size;   // Up to 576, and a multiple of 32 if it is quantized.
  int64_t row_stride;
  int64_t head_stride;
  int64_t page_stride;  // From one page's first row to the next's.
  // A head has a row for each element, and a column for each token. This is
  // only for unquantized values, without pages and not by content.
  int64_t transposed;
} narrowmm_kv_rows;

// The values may share memory with the keys.
typedef struct narrowmm_host_cache {
  narrowmm_kv_rows keys;
  narrowmm_kv_rows values;
  int64_t heads;
  int64_t rows;       // Of all sequences together.
  int64_t page_size;  // In rows; 0 stands for 1, where a page is a row.
} narrowmm_host_cache;

// Some queries, and the rows that they attend to.
typedef struct narrowmm_kv_sequence {
  int64_t queries;
  int64_t keys;
  const int32_t* pages;  // Those of its keys, in order. -1 hides a page.
  size_t pages_count;
  int64_t first_row;  // Without pages, its keys are the rows from here on.
} narrowmm_kv_sequence;

// narrowmm_attend for sequences whose queries follow each other. A call with
// more than 64 of them allocates a copy of their list.
narrowmm_status narrowmm_attend_host(narrowmm_matrix queries,
                                     const narrowmm_host_cache* cache,
                                     const narrowmm_kv_sequence* sequences,
                                     size_t sequences_count,
                                     narrowmm_matrix out,
                                     const narrowmm_attention_options* options,
                                     narrowmm_context* context);
// How much scratch to lend for a call with these sizes, and any options.
narrowmm_status narrowmm_attend_host_scratch_bytes(
    int64_t query_heads, const narrowmm_host_cache* cache,
    const narrowmm_kv_sequence* sequences, size_t sequences_count,
    const narrowmm_context* context, size_t* bytes);

// Rounds each row of x to `type`, for such a cache. `rows` is U8, with just the
// bytes that this takes.
narrowmm_status narrowmm_encode_kv(narrowmm_matrix x, narrowmm_type type,
                                   narrowmm_matrix rows,
                                   narrowmm_context* context);

// ---- Encoders ----

// A BERT, RoBERTa, XLM-R, DistilBERT or MPNet that makes a vector of each text.
typedef struct narrowmm_encoder narrowmm_encoder;

enum {
  NARROWMM_EMBED = 0,     // Pooling, and then any Dense and Normalize modules.
  NARROWMM_CLASSIFY = 1,  // The scores of a classifier or a reranker.
  NARROWMM_LOGITS = 2     // The same, without the folder's activation.
};

enum {
  // int16, but f32 for embeddings from a folder with no modules.json.
  NARROWMM_ENCODER_DEFAULT = 0,
  NARROWMM_ENCODER_INT16 = 1,
  NARROWMM_ENCODER_INT8 = 2,  // Faster, and less accurate.
  NARROWMM_ENCODER_FP16 = 3
};

typedef struct narrowmm_encoder_options {
  size_t size;
  int32_t task;
  int32_t precision;
  // A file of tensors to use in place of the folder's, such as a packed model.
  // That one stays mapped, and must not change while the encoder lives.
  const char* weights;
} narrowmm_encoder_options;

// From a Hugging Face folder. Whatever it cannot apply is refused by name.
narrowmm_status narrowmm_encoder_load(const char* folder,
                                      const narrowmm_encoder_options* options,
                                      narrowmm_context* context,
                                      narrowmm_encoder** encoder);

// A text, or a pair of texts, as the model's tokenizer gives it.
typedef struct narrowmm_text {
  const int32_t* tokens;  // With the model's own first and last.
  const int32_t* types;   // NULL for all zeros. Only BERT looks at them.
  size_t count;
  int64_t prompt_tokens;  // For a Pooling module that leaves prompts out.
} narrowmm_text;

// `out` is F32, with a row of narrowmm_encoder_dimensions for each text. The
// call allocates its own memory, and may have written some rows if that fails.
narrowmm_status narrowmm_encode(const narrowmm_encoder* encoder,
                                const narrowmm_text* texts, size_t count,
                                narrowmm_matrix out, narrowmm_context* context);

int64_t narrowmm_encoder_dimensions(const narrowmm_encoder* encoder);
// The most tokens that a text may have.
int64_t narrowmm_encoder_max_tokens(const narrowmm_encoder* encoder);
// Where the folder tells a tokenizer to cut a text off.
int64_t narrowmm_encoder_token_limit(const narrowmm_encoder* encoder);
// The paths of the files that it was made from, and then NULL.
const char* narrowmm_encoder_path(const narrowmm_encoder* encoder,
                                  size_t index);
void narrowmm_encoder_destroy(narrowmm_encoder* encoder);

#ifdef __cplusplus
}  // extern "C"
#endif

// NOLINTEND(readability-identifier-naming, modernize-use-using)

#endif  // NARROWMM_C_NARROWMM_H_
