import { readFile } from "node:fs/promises";
import { gridFactory } from "./grid.js";

export { SpatialError } from "./library.js";
export { NONE } from "./structs.js";
export const createGrid = gridFactory(() => readFile(new URL("./spatial.wasm", import.meta.url)));
