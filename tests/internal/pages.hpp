// base/pages.h, with a running number in every word.
#pragma once

#include "private.hpp"

struct Pages : spatiali_pages {
    static constexpr uint32_t page_words = 32;
    static constexpr size_t page_bytes = page_words * sizeof(uint32_t);

    Pages() : spatiali_pages{} {}
    ~Pages() { spatiali_release_pages(&memory, this); }

    uint32_t *word(uint32_t i) const {
        return static_cast<uint32_t *>(spatiali_page(this, i / page_words)) + i % page_words;
    }
    bool is_intact() const {
        uint32_t i = 0;
        while (i < word_count && *word(i) == i) i++;
        return i == word_count;
    }
    bool reserve(uint32_t words) { return spatiali_reserve_pages(&memory, this, page_bytes, words * sizeof(uint32_t)); }
    void grow(uint32_t words) {
        memory.despite_failures([&] { return reserve(words); }, [&] { REQUIRE(is_intact()); });
        for (; word_count < words; word_count++) *word(word_count) = word_count;
    }

    Memory memory;
    uint32_t word_count = 0;
};

TEST_CASE("pages keep their contents as they grow or fail to, and whole ones never move", "[internal]") {
    const uint32_t step = GENERATE(1u, 7u) * Pages::page_words;
    Pages pages;
    const uint32_t first_step = GENERATE(1u, 20u);
    for (uint32_t words = 1; words < Pages::page_words; words += first_step) pages.grow(words);
    CHECK(pages.is_intact());
    std::vector<const void *> addresses;
    for (uint32_t words = step; words <= 40 * step; words += step) {
        pages.grow(words);
        while (addresses.size() < words / Pages::page_words) {
            addresses.push_back(spatiali_page(&pages, static_cast<uint32_t>(addresses.size())));
        }
    }
    CHECK(pages.is_intact());
    for (uint32_t i = 0; i < addresses.size(); i++) {
        REQUIRE(spatiali_page(&pages, i) == addresses[i]);
        REQUIRE(reinterpret_cast<uintptr_t>(addresses[i]) % SPATIALI_CACHE_LINE == 0);
    }
}

TEST_CASE("growing a page at a time allocates seldom, and holds little to spare", "[internal]") {
    const uint32_t count = 4000;
    Pages pages;
    for (uint32_t i = 1; i <= count; i++) {
        if (!pages.reserve(i * Pages::page_words)) FAIL("no room");
    }
    CHECK(pages.memory.ledger.requests < count / 16);
    CHECK(pages.memory.held_bytes < count * Pages::page_bytes * 3 / 2);
}

TEST_CASE("an adopted slab puts all pages in one piece, and until then nothing is lost", "[internal]") {
    const uint32_t count = 50;
    Pages pages;
    for (uint32_t i = 1; i <= 20; i++) pages.grow(i * Pages::page_words);
    spatiali_buffer slab{};
    const auto prepare = [&] {
        return spatiali_prepare_slab(&pages.memory, &pages, Pages::page_bytes, count * Pages::page_bytes, &slab);
    };
    pages.memory.despite_failures(prepare, [&] { REQUIRE(pages.is_intact()); });
    CHECK(pages.is_intact());
    spatiali_adopt_slab(&pages.memory, &pages, Pages::page_bytes, &slab);
    for (uint32_t i = 0; i < count * Pages::page_words; i += 8) REQUIRE(pages.word(i) == pages.word(0) + i);
    CHECK(pages.memory.held_bytes == slab.bytes + pages.table.bytes);

    slab = {};
    CHECK(prepare());
    CHECK(slab.data == nullptr);
}
