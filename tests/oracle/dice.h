/* A source of choices that is the same on every platform: a seeded generator, or a fuzzer's bytes.
 * C leaves the order of operands open, so never roll twice in one expression, but across && or ?:. */
#ifndef DICE_H
#define DICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct dice {
    uint64_t state;
    const uint8_t *script; /* rolled first; the generator takes over where it ends */
    size_t script_bytes;
} dice;

/* The SplitMix64 finaliser. */
static inline uint64_t scramble(uint64_t value) {
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9u;
    value = (value ^ (value >> 27)) * 0x94D049BB133111EBu;
    return value ^ (value >> 31);
}

static inline uint64_t digest_word(uint64_t digest, uint32_t word) { return scramble(digest + word + 1); }

static inline uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline dice dice_seeded(uint64_t seed) {
    const dice seeded = {scramble(seed), NULL, 0};
    return seeded;
}

/* At least `bytes` bytes of choice. A script spends no more than that, which keeps fuzz inputs short. */
static inline uint32_t roll_bytes(dice *d, size_t bytes) {
    if (d->script_bytes < bytes) {
        d->script_bytes = 0;
        d->state += 0x9E3779B97F4A7C15u;
        return (uint32_t)scramble(d->state);
    }
    uint32_t value = 0;
    for (size_t i = 0; i < bytes; i++) value = value << 8 | *d->script++;
    d->script_bytes -= bytes;
    return value;
}

static inline uint32_t roll_bits(dice *d) { return roll_bytes(d, 4); }
static inline uint32_t roll_below(dice *d, uint32_t end) {
    return end <= 1 ? 0 : roll_bytes(d, end <= 0x100 ? 1 : end <= 0x10000 ? 2 : 4) % end;
}
static inline bool roll_one_in(dice *d, uint32_t odds) { return roll_below(d, odds) + 1 == odds; }
/* In [0, 1), and in [-1, 1). Both are exact. */
static inline float roll_fraction(dice *d) { return (float)(roll_bytes(d, 3) & 0xFFFFFFu) / 16777216.0f; }
static inline float roll_signed(dice *d) { return 2 * roll_fraction(d) - 1; }
/* For bulk choices, which would use up a script. */
static inline dice roll_dice(dice *d) { return dice_seeded(roll_bytes(d, 2)); }

#define COUNT_OF(array) ((uint32_t)(sizeof(array) / sizeof((array)[0])))
#define ROLL_FROM(d, array) ((array)[roll_below(d, COUNT_OF(array))])

#endif
