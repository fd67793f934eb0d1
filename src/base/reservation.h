#pragma once

/* ---- Reservations: all the memory that a call needs, or none of it ----
 *
 * A call reserves each thing that must grow, which allocates but changes nothing, and then commits. If an allocation
 * has failed, or the call cancels, all of them are given back. */

#include "base/allocator.h"
#include "base/numbers.h"

struct spatiali_growth;
typedef void spatiali_install_fn(spatiali_memory *memory, const struct spatiali_growth *growth);

/* New room, and how its owner takes it over. */
typedef struct spatiali_growth {
    spatiali_buffer room;
    spatiali_install_fn *install;
    void *owner;
    size_t argument; /* for `install` */
} spatiali_growth;

#define SPATIALI_MOST_GROWTHS 56 /* one for each shard of the id map, and each other buffer of a grid */

typedef struct spatiali_reservation {
    spatiali_memory *memory;
    uint32_t count;
    bool has_failed;
    spatiali_growth growths[SPATIALI_MOST_GROWTHS];
} spatiali_reservation;

SPATIALI_INLINE void spatiali_begin_reservation(spatiali_reservation *reservation, spatiali_memory *memory) {
    reservation->memory = memory;
    reservation->count = 0;
    reservation->has_failed = false;
}

/* Returns the new room: null for no bytes, and once the reservation has failed. */
SPATIALI_APART void *spatiali_reserve_for(spatiali_reservation *reservation, uint64_t bytes,
                                          spatiali_install_fn *install, void *owner, size_t argument) {
    SPATIAL_ASSERT(reservation->count < SPATIALI_MOST_GROWTHS);
    if (reservation->has_failed) return NULL;
    void *const data = bytes > 0 ? spatiali_allocate(&reservation->memory->allocator, bytes) : NULL;
    const spatiali_growth growth = {{data, (size_t)bytes}, install, owner, argument};
    reservation->has_failed = bytes > 0 && !data;
    if (!reservation->has_failed) reservation->growths[reservation->count++] = growth;
    return data;
}

/* Growth adds at least an eighth, so that a slowly rising need does not allocate every frame. */
SPATIALI_INLINE uint64_t spatiali_grown(uint64_t size, uint64_t needed) {
    return needed > size + size / 8 ? needed : size + size / 8;
}

static void spatiali_install_buffer(spatiali_memory *memory, const spatiali_growth *growth) {
    spatiali_buffer *const buffer = (spatiali_buffer *)growth->owner;
    if (growth->argument > 0) memcpy(growth->room.data, buffer->data, growth->argument);
    spatiali_release_buffer(memory, buffer);
    *buffer = growth->room;
}

/* Reserves `bytes` in a buffer, which keeps its first `kept_bytes`. Returns where its data will be. */
SPATIALI_APART void *spatiali_reserve(spatiali_reservation *reservation, spatiali_buffer *buffer, uint64_t bytes,
                                      size_t kept_bytes) {
    if (bytes <= buffer->bytes) return buffer->data;
    return spatiali_reserve_for(reservation, spatiali_grown(buffer->bytes, bytes), spatiali_install_buffer, buffer,
                                kept_bytes);
}

static void spatiali_cancel(const spatiali_reservation *reservation) {
    for (uint32_t i = 0; i < reservation->count; i++) {
        const spatiali_buffer *const room = &reservation->growths[i].room;
        spatiali_release(&reservation->memory->allocator, room->data, room->bytes);
    }
}

/* Installs the growths in the order of their reserving. False, with nothing changed, if one has failed. */
SPATIALI_APART bool spatiali_commit(const spatiali_reservation *reservation) {
    if (reservation->has_failed) {
        spatiali_cancel(reservation);
        return false;
    }
    for (const spatiali_growth *growth = reservation->growths; growth < reservation->growths + reservation->count;
         growth++) {
        reservation->memory->held_bytes += growth->room.bytes;
        growth->install(reservation->memory, growth);
    }
    return true;
}
