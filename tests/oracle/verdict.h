/* How the parts of a trial judge an answer. */
#ifndef VERDICT_H
#define VERDICT_H

#include "dice.h"
#include "trial.h"

#define FOR_EACH_SUBJECT(s, t) for (subject * (s) = (t)->subjects; (s) < (t)->subjects + (t)->subject_count; (s)++)

/* Differs between the subjects of a call, and for each from call to call. */
uint64_t turn_of(const trial *t, const subject *s);

void begin_call(trial *t, const char *name, fault_set faults);
/* Checks that the backends have given the same raw answers. */
void end_call(trial *t);

void expect_equal(trial *t, const subject *s, const char *what, uint32_t index, uint32_t got, uint32_t expected);
void expect_total(trial *t, const subject *s, uint32_t index, float got, plain_total expected);
void expect_sound(trial *t, const subject *s);
/* One of `faults` if there are any, and `otherwise` if not. */
void expect_status(trial *t, const subject *s, spatial_status got, fault_set faults, spatial_status otherwise);
/* `ids` are distinct and among the plain loop's `total` hits; the lowest of them in order, if `sorted`. */
void expect_hits(trial *t, const subject *s, const spatial_hits *hits, uint32_t total, bool sorted);
/* The plain loop's first `count` hits, then empty slots. */
void expect_matches(trial *t, const subject *s, const spatial_match *matches, uint32_t k, uint32_t count);

void record_words(subject *s, const void *words, size_t count);

/* Room for a result, full of rubbish, with a fence behind it that must still stand when it is released. */
void *fenced_allocate(size_t bytes);
bool is_untouched(const void *fenced, size_t bytes);
void fenced_release(trial *t, const subject *s, void *memory, size_t bytes);

#endif
