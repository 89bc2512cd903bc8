// Runs two small clouds through a model, and prints the first output.
// Usage: run_batch MODEL

#include <pointmill/pointmill.h>
#include <stdio.h>
#include <stdlib.h>

enum { total_points = 5, clouds = 2 };

static void require(pointmill_status status) {
  if (*pointmill_message() != '\0') fprintf(stderr, "%s\n", pointmill_message());
  if (status != POINTMILL_OK) exit(1);
}

int main(int count, char** words) {
  if (count != 2) return 2;
  pointmill_engine* engine = NULL;
  pointmill_context* context = NULL;
  pointmill_port input;
  pointmill_port output;
  require(pointmill_engine_load(words[1], "auto", "auto", 0, &engine));
  require(pointmill_context_create(engine, &context));
  require(pointmill_engine_input(engine, 0, &input));
  require(pointmill_engine_output(engine, 0, &output));

  // Each row has a value more than the model takes, as a record with a time stamp would.
  const int record = input.channels + 1;
  const int rows = output.per_point ? total_points : clouds;
  float* records = calloc((size_t)total_points * record, sizeof(float));
  float* scores = calloc((size_t)rows * output.channels, sizeof(float));
  if (records == NULL || scores == NULL) exit(1);
  for (int index = 0; index < total_points * record; ++index) records[index] = (float)index / 64;
  const int64_t ends[clouds] = {3, total_points};

  const pointmill_matrix points = {.data = records,
                                   .rows = total_points,
                                   .columns = input.channels,
                                   .row_stride = record * (int64_t)sizeof(float)};
  const pointmill_matrix offset = {
      .data = ends, .rows = clouds, .columns = 1, .type = POINTMILL_INT64};
  const pointmill_matrix results = {.data = scores, .rows = rows, .columns = output.channels};
  const pointmill_batch batch = {&points, 1, &offset, &results, 1};
  require(pointmill_run(context, &batch, NULL));

  for (int index = 0; index < rows * output.channels; ++index) {
    printf("%.9g%c", scores[index], (index + 1) % output.channels == 0 ? '\n' : ' ');
  }
  free(records);
  free(scores);
  pointmill_context_free(context);
  pointmill_engine_free(engine);
  return 0;
}
