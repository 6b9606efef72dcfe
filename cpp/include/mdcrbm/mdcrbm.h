/* The C interface of mdcrbm: load a model that Python saved, and query it for your agents.
 *
 * A model never changes, and any number of threads may share it. A query belongs to one thread at a
 * time. Once a query of one row exists, no call on it allocates memory or starts a thread, unless
 * the call fails. Text is UTF-8, and ends with a zero. Columns, labels and rows count from 0.
 */
#ifndef MDCRBM_MDCRBM_H
#define MDCRBM_MDCRBM_H

#include <stddef.h>
#include <stdint.h>

#ifndef _WIN32
#define MDCRBM_API __attribute__((visibility("default")))
#elif defined(mdcrbm_EXPORTS) /* set by CMake while it builds the DLL */
#define MDCRBM_API __declspec(dllexport)
#else
#define MDCRBM_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, performance-enum-size) */
typedef struct mdcrbm_model mdcrbm_model;
typedef struct mdcrbm_query mdcrbm_query;

typedef enum mdcrbm_status {
  MDCRBM_OK = 0,
  MDCRBM_BAD_ARGUMENT = 1,  /* such as a column or a label that the model does not have */
  MDCRBM_BAD_FILE = 2,      /* absent, damaged, foreign, or from a newer release */
  MDCRBM_CONTRADICTION = 3, /* a row breaks a link or a rule, or no trip can meet it */
  MDCRBM_NO_MEMORY = 4,
  MDCRBM_FAILED = 5
} mdcrbm_status;

typedef enum mdcrbm_kind {
  MDCRBM_LABELS = 0,
  MDCRBM_NUMBERS = 1, /* as in the table that was fitted */
  MDCRBM_SECONDS = 2  /* clock times after midnight, durations, or dates from 1970 in local time */
} mdcrbm_kind;

typedef struct mdcrbm_column {
  const char* name; /* lives as long as the model */
  mdcrbm_kind kind;
  int32_t labels; /* 0 unless it holds labels */
} mdcrbm_column;
/* NOLINTEND(modernize-use-using, performance-enum-size) */

/* Why this thread's last call failed. It is valid until the next one does. */
MDCRBM_API const char* mdcrbm_error(void);

/* The key that Python gives a row whose `key=` column holds this id. */
MDCRBM_API uint64_t mdcrbm_key_of_text(const char* id);
MDCRBM_API uint64_t mdcrbm_key_of_integer(int64_t id);

/* Both open an `RBM`, a `ChoiceModel` or an `MDCEV`. On failure, `*model` is null. */
MDCRBM_API mdcrbm_status mdcrbm_load(const char* path, mdcrbm_model** model);
MDCRBM_API mdcrbm_status mdcrbm_load_bytes(const void* bytes, size_t size, mdcrbm_model** model);
/* Null is allowed. The model lasts until its queries are freed too. */
MDCRBM_API void mdcrbm_model_free(mdcrbm_model* model);

/* These three return 0 or "" for a null model. */
MDCRBM_API int32_t mdcrbm_columns(const mdcrbm_model* model);
MDCRBM_API int32_t mdcrbm_latent_units(const mdcrbm_model* model);
MDCRBM_API const char* mdcrbm_instruction_set(const mdcrbm_model* model);

MDCRBM_API mdcrbm_status mdcrbm_describe_column(const mdcrbm_model* model, int32_t column,
                                                mdcrbm_column* out);
MDCRBM_API mdcrbm_status mdcrbm_find_column(const mdcrbm_model* model, const char* name,
                                            int32_t* column);
/* The text lives as long as the model. */
MDCRBM_API mdcrbm_status mdcrbm_label_text(const mdcrbm_model* model, int32_t column, int32_t label,
                                           const char** text);
MDCRBM_API mdcrbm_status mdcrbm_find_label(const mdcrbm_model* model, int32_t column,
                                           const char* text, int32_t* label);

/* A row for each agent, with nothing known, and with its position as its key. A query of several
 * rows may use `threads`, where 0 means all cores. */
MDCRBM_API mdcrbm_status mdcrbm_query_new(const mdcrbm_model* model, int64_t rows, int32_t threads,
                                          mdcrbm_query** query);
MDCRBM_API void mdcrbm_query_free(mdcrbm_query* query);

/* What is set stays until it is changed. The label -1 and the number NaN mean unknown. */
MDCRBM_API mdcrbm_status mdcrbm_set_label(mdcrbm_query* query, int64_t row, int32_t column,
                                          int32_t label);
MDCRBM_API mdcrbm_status mdcrbm_set_number(mdcrbm_query* query, int64_t row, int32_t column,
                                           double number);
/* Every row that an `RBM` draws then has one of these labels, or a number in this range, whose ends
 * may be infinite. On a clock, `at_least` may be the later time. A column's last limit holds. A
 * query with limits may allocate, and gives only samples. */
MDCRBM_API mdcrbm_status mdcrbm_limit_labels(mdcrbm_query* query, int32_t column,
                                             const int32_t* labels, size_t count);
MDCRBM_API mdcrbm_status mdcrbm_limit_range(mdcrbm_query* query, int32_t column, double at_least,
                                            double below);
/* A row's draw depends only on the seed, its key and what is known of it. */
MDCRBM_API mdcrbm_status mdcrbm_set_key(mdcrbm_query* query, int64_t row, uint64_t key);
/* Rows with one group's key draw the same random coefficients. Without it, a row has its own. */
MDCRBM_API mdcrbm_status mdcrbm_set_group(mdcrbm_query* query, int64_t row, uint64_t key);
/* Makes every cell unknown, and lifts the limits. Keys stay. */
MDCRBM_API mdcrbm_status mdcrbm_clear(mdcrbm_query* query);

/* Draws every unknown cell, and leaves it unknown for the next call. */
MDCRBM_API mdcrbm_status mdcrbm_sample(mdcrbm_query* query, uint64_t seed);
/* A cell of the last sample, whether it was given or drawn. A skipped question is -1 or NaN. */
MDCRBM_API mdcrbm_status mdcrbm_get_label(const mdcrbm_query* query, int64_t row, int32_t column,
                                          int32_t* label);
MDCRBM_API mdcrbm_status mdcrbm_get_number(const mdcrbm_query* query, int64_t row, int32_t column,
                                           double* number);

/* The probability of each label, given a row's other known cells, as rows x labels. `size` is the
 * number of doubles at `out`, and must be just that. What a row leaves of 1 is the chance that the
 * question is skipped. */
MDCRBM_API mdcrbm_status mdcrbm_probabilities(mdcrbm_query* query, int32_t column, double* out,
                                              size_t size);
/* The probability that each latent unit is on, as rows x latent units. */
MDCRBM_API mdcrbm_status mdcrbm_activations(mdcrbm_query* query, double* out, size_t size);

#ifdef __cplusplus
}
#endif

#endif
