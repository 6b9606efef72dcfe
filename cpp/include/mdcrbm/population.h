/* Draws households and their days from a `PopulationModel` that Python saved.
 *
 * A model never changes, and any number of threads may share it. A household belongs to one thread
 * at a time. Statuses, errors and keys are those of mdcrbm.h.
 *
 * A cell is a number or a label's position. NaN is one that is not known, and minus infinity one
 * that does not apply, such as the workplace of a child.
 */
#ifndef MDCRBM_POPULATION_H
#define MDCRBM_POPULATION_H

#include <mdcrbm/mdcrbm.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, performance-enum-size) */
typedef struct mdcrbm_population mdcrbm_population;
typedef struct mdcrbm_household mdcrbm_household;

typedef enum mdcrbm_table {
  MDCRBM_HOUSEHOLDS = 0,
  MDCRBM_PERSONS = 1,
  MDCRBM_TRIPS = 2
} mdcrbm_table;

typedef struct mdcrbm_survey_column {
  const char* name; /* lives as long as the model */
  mdcrbm_table table;
  int32_t labels; /* 0 if it holds numbers */
} mdcrbm_survey_column;
/* NOLINTEND(modernize-use-using, performance-enum-size) */

/* On failure, `*model` is null. */
MDCRBM_API mdcrbm_status mdcrbm_population_load(const char* path, mdcrbm_population** model);
MDCRBM_API mdcrbm_status mdcrbm_population_load_bytes(const void* bytes, size_t size,
                                                      mdcrbm_population** model);
/* Null is allowed. The model lasts until its households are freed too. */
MDCRBM_API void mdcrbm_population_free(mdcrbm_population* model);

/* Columns are counted through all three tables. 0 for a null model. */
MDCRBM_API int32_t mdcrbm_population_columns(const mdcrbm_population* model);
MDCRBM_API mdcrbm_status mdcrbm_population_describe(const mdcrbm_population* model, int32_t column,
                                                    mdcrbm_survey_column* out);
MDCRBM_API mdcrbm_status mdcrbm_population_find_column(const mdcrbm_population* model,
                                                       mdcrbm_table table, const char* name,
                                                       int32_t* column);
MDCRBM_API mdcrbm_status mdcrbm_population_label_text(const mdcrbm_population* model,
                                                      int32_t column, int32_t label,
                                                      const char** text);
MDCRBM_API mdcrbm_status mdcrbm_population_find_label(const mdcrbm_population* model,
                                                      int32_t column, const char* text,
                                                      int32_t* label);

/* Nothing is known of it at first. Keep one for each thread, and reset it for each household. */
MDCRBM_API mdcrbm_status mdcrbm_household_new(const mdcrbm_population* model,
                                              mdcrbm_household** household);
MDCRBM_API void mdcrbm_household_free(mdcrbm_household* household);

/* Makes every cell unknown. With -1 `members`, they are drawn too. */
MDCRBM_API mdcrbm_status mdcrbm_household_reset(mdcrbm_household* household, int32_t members);
/* A cell of the household, where `member` is ignored, or of a member. */
MDCRBM_API mdcrbm_status mdcrbm_household_set(mdcrbm_household* household, int32_t member,
                                              int32_t column, double cell);
/* Draws the unknown cells and the days, as Python does for the same seed and key. What is set
 * stays, and what is unknown stays so for the next call. */
MDCRBM_API mdcrbm_status mdcrbm_household_draw(mdcrbm_household* household, uint64_t seed,
                                               uint64_t key);

/* The rest read the last draw. These two return 0 if there is no such household or member. */
MDCRBM_API int32_t mdcrbm_household_members(const mdcrbm_household* household);
MDCRBM_API int32_t mdcrbm_household_trips(const mdcrbm_household* household, int32_t member);
/* `member` and `trip` are ignored where the column's table has none. */
MDCRBM_API mdcrbm_status mdcrbm_household_get(const mdcrbm_household* household, int32_t member,
                                              int32_t trip, int32_t column, double* cell);
/* In minutes from the midnight before the day. They run on past 1440. */
MDCRBM_API mdcrbm_status mdcrbm_household_times(const mdcrbm_household* household, int32_t member,
                                                int32_t trip, int32_t* departure, int32_t* arrival);

#ifdef __cplusplus
}
#endif

#endif
