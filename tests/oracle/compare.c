/* Random histories against the plain loop, with no test framework, so that it runs wherever C does.
 *     compare FIRST_SEED SEED_COUNT
 * Prints a digest of all the answers in raw order, which is the same on every platform. */
#include "history.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    static const uint32_t populations[] = {12, 300, 40, 1500, 300, 100, 700, 6000};
    if (argc != 3) {
        (void)fputs("usage: compare FIRST_SEED SEED_COUNT\n", stderr);
        return 2;
    }
    const uint64_t first = strtoull(argv[1], NULL, 10);
    const uint64_t end = first + strtoull(argv[2], NULL, 10);
    uint64_t digest = 0;
    uint32_t failures = 0;
    for (uint64_t seed = first; seed < end; seed++) {
        dice d = dice_seeded(seed);
        world w = roll_world(&d, populations[seed % COUNT_OF(populations)]);
        w.hostile_odds = seed % 3 ? 0 : 40;
        trial t;
        trial_begin(&t, &w.desc);
        play_history(&t, &d, &w, 8);
        if (t.subject_count < 2) (void)snprintf(t.failure, sizeof t.failure, "no SIMD backend");
        if (t.failure[0]) (void)fprintf(stderr, "seed %" PRIu64 " (unit %g): %s\n", seed, (double)w.unit, t.failure);
        failures += t.failure[0] != 0;
        digest = scramble(digest ^ t.subjects[0].digest);
        trial_end(&t);
    }
    printf("%016" PRIx64 "\n", digest);
    return failures != 0;
}
