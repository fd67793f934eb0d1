import assert from "node:assert/strict";
import { test } from "node:test";
import { Flock } from "../web/flock.js";
import { createLibrarySearch } from "../web/library-search.js";
import { PlainSearch } from "../web/plain-search.js";

async function fly(backend, frames) {
    const flock = new Flock(3000, 1.6);
    const search = await createLibrarySearch(flock, backend);
    search.run(flock);
    for (let frame = 0; frame < frames; frame++) {
        flock.step(search);
        search.run(flock);
    }
    return { flock, search };
}

test("the flock flies the same on both backends", async () => {
    assert.deepEqual((await fly("scalar", 40)).flock.positions, (await fly("simd128", 40)).flock.positions);
});

test("the plain grid finds what the library finds, across the edges too", async () => {
    const { flock, search } = await fly("simd128", 40);
    // On whole coordinates, rounding cannot make the two disagree about a boid at the very edge of sight.
    flock.positions = flock.positions.map(Math.floor);
    search.run(flock);
    const expected = [...flock.mates, ...flock.crowding];
    flock.mates.fill(0);
    flock.crowding.fill(0);
    const plain = new PlainSearch();
    plain.run(flock);
    [...flock.mates, ...flock.crowding].forEach((sum, index) => assert.ok(Math.abs(sum - expected[index]) < 1e-3));
    for (const radius of [200, 2000]) {
        assert.deepEqual(plain.neighbors(1, 1, radius).sort(), search.neighbors(1, 1, radius).sort());
    }
});

test("the selection stays with its boid when the rows are sorted", async () => {
    const { flock, search } = await fly("simd128", 0);
    const row = flock.mates.findIndex((sum, index) => index % 6 === 0 && sum >= 20) / 6;
    const [x, y] = flock.positions.subarray(2 * row);
    flock.selected = flock.pick({ x, y });
    assert.equal(flock.selected, row);
    flock.step(search);
    assert.notEqual(flock.selected, row);
    assert.ok(Math.hypot(...flock.offset({ x, y }, flock.selected)) < 3);
});
