// batch/arena.h. Each piece is filled with a mark of its own, so two that overlap spoil each other.
#pragma once

#include "private.hpp"
#include <atomic>

struct Piece {
    uint32_t *words;
    uint32_t count, mark;

    bool is_intact() const { return words && std::count(words, words + count, mark) == std::ptrdiff_t{count}; }
};

struct Arena : spatiali_arena, Pinned {
    Arena() : spatiali_arena{} {}
    ~Arena() { recycle(0); }

    void recycle(uint64_t most_words) { spatiali_recycle_arena(this, &allocator, most_words); }
    Piece take(uint32_t count, uint32_t mark) {
        uint32_t *const words = spatiali_take_words(this, &allocator, count, limit);
        if (words) std::fill_n(words, count, mark);
        return {words, count, mark};
    }
    std::vector<Piece> take_many(uint32_t pieces, uint32_t most_words, uint32_t seed = 0) {
        dice d = dice_seeded(seed);
        std::vector<Piece> taken;
        taken.reserve(pieces);
        for (uint32_t i = 0; i < pieces; i++) taken.push_back(take(1 + roll_below(&d, most_words), seed * pieces + i));
        return taken;
    }

    Ledger ledger;
    spatial_allocator allocator = ledger.allocator();
    uint64_t limit = UINT32_MAX;
};

inline bool all_intact(const std::vector<Piece> &pieces) {
    return std::all_of(pieces.begin(), pieces.end(), [](const Piece &piece) { return piece.is_intact(); });
}

TEST_CASE("pieces of the arena never overlap, and waste little of it", "[internal]") {
    const uint32_t most_words = GENERATE(200u, 3000u, 3 * SPATIALI_SMALLEST_CHUNK);
    Arena arena;
    const std::vector<Piece> pieces = arena.take_many(64 * SPATIALI_SMALLEST_CHUNK / most_words, most_words);
    CHECK(all_intact(pieces));
    size_t bytes = 0;
    for (const Piece &piece : pieces) bytes += piece.count * sizeof(uint32_t);
    CHECK(arena.ledger.held_bytes < bytes * 3 / 2);
}

TEST_CASE("threads that share the arena get pieces of their own", "[internal]") {
    const uint32_t thread_count = 4;
    Arena arena;
    arena.limit = 1000; // small chunks, so that the threads often race to add one
    std::array<std::vector<Piece>, thread_count> pieces;
    std::array<std::thread, thread_count> threads;
    std::atomic<uint32_t> ready{0};
    for (uint32_t i = 0; i < thread_count; i++) {
        threads[i] = std::thread([&, i] {
            for (ready++; ready < thread_count;) std::this_thread::yield();
            pieces[i] = arena.take_many(20000, 4, i);
        });
    }
    for (std::thread &thread : threads) thread.join();
    for (const std::vector<Piece> &own : pieces) CHECK(all_intact(own));
}

TEST_CASE("the loser of a race to add a chunk gives its own back", "[internal]") {
    Arena arena;
    const Piece piece = arena.take(10, 1);
    const void *const winner = arena.first;
    const size_t held_bytes = arena.ledger.held_bytes;
    CHECK(spatiali_append_chunk(&arena.first, &arena.allocator, 0, 10, arena.limit));
    CHECK(arena.first == winner);
    CHECK(arena.ledger.held_bytes == held_bytes);
    CHECK(piece.is_intact());
}

TEST_CASE("the search for room passes spent chunks by", "[internal]") {
    Arena arena;
    arena.take_many(SPATIALI_SMALLEST_CHUNK / 2, 40);
    uint32_t searched = 0;
    for (const void *chunk = arena.current ? arena.current : arena.first; chunk; searched++) {
        chunk = static_cast<const spatiali_chunk *>(chunk)->next;
    }
    REQUIRE(arena.ledger.requests > 4);
    CHECK(searched <= 2);
}

TEST_CASE("a recycled arena serves the same pieces without allocating, unless it held too much", "[internal]") {
    Arena arena;
    arena.take_many(300, 1000);
    const uint64_t requests = arena.ledger.requests, held_words = arena.ledger.held_bytes / sizeof(uint32_t);
    arena.recycle(held_words);
    CHECK(all_intact(arena.take_many(300, 1000)));
    CHECK(arena.ledger.requests == requests);
    arena.recycle(held_words / 2);
    CHECK(arena.ledger.held_bytes == 0);
    CHECK(all_intact(arena.take_many(300, 1000)));
}

TEST_CASE("a small limit keeps the arena small, and a failure loses nothing", "[internal]") {
    Arena arena;
    arena.limit = 1000;
    const Piece first = arena.take(10, 1);
    CHECK(arena.ledger.held_bytes < arena.limit * sizeof(uint32_t));
    arena.ledger.failing_request = arena.ledger.requests;
    CHECK(arena.take(900, 2).words == nullptr);
    CHECK(all_intact({first, arena.take(900, 2)}));
}
