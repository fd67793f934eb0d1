// The flock's search, by the library.

/** @import { Backend } from "spatial-grid" */
/** @import { Flock, Search } from "./flock.js" */
import { createGrid } from "spatial-grid";

/** @param {Flock} world for its size @param {Backend} backend @returns {Promise<Search>} */
export async function createLibrarySearch({ width, height }, backend) {
    const grid = await createGrid({ dimensions: 2, period: [width, height], backend });
    return {
        run({ positions, velocities, sight, elbowRoom, mates, crowding }) {
            grid.build(positions);
            grid.sums(positions, { radius: sight, excludeRow: true }, [
                { values: velocities, valueCount: 2, results: mates },
                { weight: "inverseSquare", radius: elbowRoom, results: crowding },
            ]);
        },
        neighbors: (x, y, radius) => grid.neighbors(x, y, 0, radius),
        allIds: () => grid.allIds(),
        dispose: () => grid.dispose(),
    };
}
