import { gridFactory } from "./grid.js";

export { SpatialError } from "./library.js";
export { NONE } from "./structs.js";
export const createGrid = gridFactory(async () => {
    const url = new URL("./spatial.wasm", import.meta.url);
    const response = await fetch(url);
    if (!response.ok) throw new Error(`${url} could not be fetched: status ${response.status}.`);
    return response.arrayBuffer();
});
