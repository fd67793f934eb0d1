// Times the search of one frame of examples/web's flock: an index of the positions, then two sums for every boid.
import assert from "node:assert/strict";
import KDBush from "kdbush";
import { Flock } from "./web/flock.js";
import { createLibrarySearch } from "./web/library-search.js";
import { PlainSearch } from "./web/plain-search.js";

const COUNTS = [1000, 10_000, 100_000];
const SETTLING_FRAMES = 100;
const TIMED_FRAMES = 33;

/** kdbush's fastest form: float storage, small leaves and one array for all answers. */
class TreeSearch {
    #found = new Uint32Array(Math.max(...COUNTS));

    run(flock) {
        const { count, positions, mates, crowding } = flock;
        const tree = new KDBush(count, 32, Float32Array);
        for (let i = 0; i < count; i++) tree.add(positions[2 * i], positions[2 * i + 1]);
        tree.finish();
        mates.fill(0);
        crowding.fill(0);

        // The tree does not wrap, so a boid near an edge also asks from beyond the opposite one.
        const { sight, width, height } = flock;
        for (let i = 0; i < count; i++) {
            const x = positions[2 * i];
            const y = positions[2 * i + 1];
            const shiftX = x < sight ? width : x > width - sight ? -width : 0;
            const shiftY = y < sight ? height : y > height - sight ? -height : 0;
            this.#add(flock, tree, i, x, y);
            if (shiftX) this.#add(flock, tree, i, x + shiftX, y);
            if (shiftY) this.#add(flock, tree, i, x, y + shiftY);
            if (shiftX && shiftY) this.#add(flock, tree, i, x + shiftX, y + shiftY);
        }
    }

    #add({ positions, velocities, sight, elbowRoom, mates, crowding }, tree, i, x, y) {
        const found = this.#found;
        let count = 0, sumX = 0, sumY = 0, sumVx = 0, sumVy = 0, weight = 0, pushX = 0, pushY = 0; // prettier-ignore
        for (let n = tree.withinInto(x, y, sight, found) - 1; n >= 0; n--) {
            const other = found[n];
            if (other === i) continue;
            const dx = positions[2 * other] - x;
            const dy = positions[2 * other + 1] - y;
            const d2 = dx * dx + dy * dy;
            count++;
            sumX += dx;
            sumY += dy;
            sumVx += velocities[2 * other];
            sumVy += velocities[2 * other + 1];
            if (d2 > elbowRoom * elbowRoom || d2 === 0) continue;
            const w = 1 / d2;
            weight += w;
            pushX += w * dx;
            pushY += w * dy;
        }
        mates[6 * i] += count;
        mates[6 * i + 1] += sumX;
        mates[6 * i + 2] += sumY;
        mates[6 * i + 4] += sumVx;
        mates[6 * i + 5] += sumVy;
        crowding[4 * i] += weight;
        crowding[4 * i + 1] += pushX;
        crowding[4 * i + 2] += pushY;
    }
}

/** Doubles and floats may disagree about the odd boid at the very edge of sight, but no more. */
function assertAgreement(name, found, expected) {
    const wrong = found.filter((sum, i) => !(Math.abs(sum - expected[i]) <= 0.01 * (1 + Math.abs(sum)))).length;
    assert.ok(wrong <= found.length / 500, `${name} disagrees on ${wrong} of ${found.length} sums`);
}

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

async function measure(count) {
    const flock = new Flock(count, 16 / 9);
    const simd = await createLibrarySearch(flock, "simd128");
    const scalar = await createLibrarySearch(flock, "scalar");
    const searches = { SIMD: simd, scalar, "plain grid": new PlainSearch(), kdbush: new TreeSearch() };
    const times = Object.fromEntries(Object.keys(searches).map((name) => [name, []]));
    for (let frame = 0; frame < SETTLING_FRAMES; frame++) {
        simd.run(flock);
        flock.step(simd);
    }
    for (let frame = 0; frame < TIMED_FRAMES; frame++) {
        let expected;
        for (const [name, search] of Object.entries(searches)) {
            const start = performance.now();
            search.run(flock);
            times[name].push(performance.now() - start);
            if (frame > 0) continue;
            const sums = [...flock.mates, ...flock.crowding];
            assertAgreement(name, sums, (expected ??= sums));
        }
        flock.step(simd);
    }
    simd.dispose();
    scalar.dispose();

    const mates = flock.mates.reduce((total, sum, i) => (i % 6 ? total : total + sum), 0) / count;
    const [[, ours], ...rivals] = Object.entries(times).map(([name, values]) => [name, median(values)]);
    const round = (value) => Number(value.toPrecision(3));
    const ratios = rivals.map(([name, time]) => [`${name} / SIMD`, round(time / ours)]);
    return {
        boids: count,
        "neighbours each": Math.round(mates),
        "SIMD, ms": round(ours),
        ...Object.fromEntries(ratios),
    };
}

// The largest goes first, so that every search is fully compiled by the time of the short ones.
const rows = [];
for (const count of COUNTS.toReversed()) rows.unshift(await measure(count));
console.log(`Node ${process.version}, the median of ${TIMED_FRAMES} frames`);
console.table(rows);
