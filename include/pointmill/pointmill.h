// The C API. See docs/embedding.md.

#ifndef POINTMILL_POINTMILL_H
#define POINTMILL_POINTMILL_H

// NOLINTBEGIN(readability-identifier-naming)
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pointmill_status {
  POINTMILL_OK = 0,
  POINTMILL_ERROR = 1,          ///< Bad input, or a failing device.
  POINTMILL_OVERFLOW = 2,       ///< The same call can succeed in a wider precision.
  POINTMILL_OUT_OF_MEMORY = 3,  ///< On the host or the GPU. A smaller batch can succeed.
} pointmill_status;

typedef enum pointmill_type {
  POINTMILL_FLOAT32 = 0,
  POINTMILL_FLOAT64 = 1,
  POINTMILL_FLOAT16 = 2,
  POINTMILL_BFLOAT16 = 3,
  POINTMILL_FLOAT8_E4M3FN = 4,
  POINTMILL_FLOAT8_E5M2 = 5,
  POINTMILL_INT32 = 10,
  POINTMILL_INT64 = 11,
} pointmill_type;

typedef enum pointmill_memory {
  POINTMILL_HOST = 0,
  POINTMILL_DEVICE = 1,  ///< That of the engine's device. For a CPU, that is the host's.
} pointmill_memory;

/// Zeros stand for float32 on the host, with no gaps between rows.
typedef struct pointmill_matrix {
  const void* data;  ///< An output's is written.
  int64_t rows;
  int64_t columns;
  int64_t row_stride;  ///< In bytes.
  pointmill_type type;
  pointmill_memory memory;
} pointmill_matrix;

typedef struct pointmill_batch {
  const pointmill_matrix* inputs;  ///< All of the engine's, in order. The first is the points.
  size_t input_count;
  const pointmill_matrix* offset;   ///< [clouds, 1]: each cloud's end. NULL for one cloud.
  const pointmill_matrix* outputs;  ///< Float32, in order. NULL data skips one.
  size_t output_count;
} pointmill_batch;

typedef struct pointmill_port {
  const char* name;  ///< It lasts as long as the engine.
  int channels;
  int per_point;  ///< Else it has a row for each cloud.
} pointmill_port;

/// A compiled model. Any number of threads may share it.
typedef struct pointmill_engine pointmill_engine;
/// A workspace, for one thread at a time. It may outlive its engine's handle.
typedef struct pointmill_context pointmill_context;

const char* pointmill_version(void);
/// After a failure, its cause and remedy. After a success, its warnings and notes, one to a line,
/// or "". It lasts until this thread's next call that returns a status.
const char* pointmill_message(void);

/// `device` and `precision` are spelled as on the command line; NULL is "auto". 0 threads takes
/// every core, for each context. On failure, `*engine` is NULL.
pointmill_status pointmill_engine_load(const char* model, const char* device, const char* precision,
                                       int threads, pointmill_engine** engine);
void pointmill_engine_free(pointmill_engine* engine);
/// The index of its GPU, or -1.
int pointmill_engine_gpu(const pointmill_engine* engine);
size_t pointmill_engine_input_count(const pointmill_engine* engine);
size_t pointmill_engine_output_count(const pointmill_engine* engine);
pointmill_status pointmill_engine_input(const pointmill_engine* engine, size_t index,
                                        pointmill_port* port);
pointmill_status pointmill_engine_output(const pointmill_engine* engine, size_t index,
                                         pointmill_port* port);

pointmill_status pointmill_context_create(const pointmill_engine* engine,
                                          pointmill_context** context);
void pointmill_context_free(pointmill_context* context);
pointmill_status pointmill_context_reserve(pointmill_context* context, int64_t points,
                                           int64_t clouds);

/// Runs a batch in the order of `stream`, a cudaStream_t or NULL, and waits.
pointmill_status pointmill_run(pointmill_context* context, const pointmill_batch* batch,
                               void* stream);
/// Starts a batch that is all on the engine's device. Trust no result before `pointmill_check`.
pointmill_status pointmill_enqueue(pointmill_context* context, const pointmill_batch* batch,
                                   void* stream);
/// Waits, and reports on the calls enqueued since the last check.
pointmill_status pointmill_check(pointmill_context* context, void* stream);

/// Labels a scan from file to file. A NULL recipe takes the model's default.
pointmill_status pointmill_label_file(const pointmill_engine* engine, const char* recipe,
                                      const char* scan, const char* output);

#ifdef __cplusplus
}
#endif
// NOLINTEND(readability-identifier-naming)

#endif
