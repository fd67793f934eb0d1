// Joins the flock, its search and the drawing to the page's controls.

/** @import { Search } from "./flock.js" */
import { SpatialError } from "spatial-grid";
import { Flock } from "./flock.js";
import { createLibrarySearch } from "./library-search.js";
import { drawLoupe, drawMarks, drawTimes } from "./overlay.js";
import { PlainSearch } from "./plain-search.js";
import { Renderer } from "./renderer.js";

const COUNTS = [1, 2, 5, 10, 20, 30, 50, 70, 100, 150, 200].map((thousands) => 1000 * thousands);
const CHART_FRAMES = 60;
/** The flock moves by frames, so a fast display skips some of its own. */
const SHORTEST_FRAME_MILLISECONDS = 10;
const MAX_PIXELS = 3e6;

/** @template {Element} T @param {string} selector @param {new () => T} type */
function find(selector, type) {
    const element = document.querySelector(selector);
    if (!(element instanceof type)) throw new Error(`The page lacks ${selector}.`);
    return element;
}

/** @param {string} selector */
const context = (selector) =>
    /** @type {CanvasRenderingContext2D} */ (find(selector, HTMLCanvasElement).getContext("2d"));
/** @param {string} selector */
const element = (selector) => find(selector, HTMLElement);
/** @param {string} name */
const radio = (name) => find(`input[value=${name}]`, HTMLInputElement);

const sky = find("#sky", HTMLCanvasElement);
const marks = context("#marks");
const loupe = context("#loupe canvas");
const chart = context("#chart");
const slider = find("#count", HTMLInputElement);
const pause = find("#pause", HTMLButtonElement);

const aspect = () => Math.min(8, Math.max(1 / 8, sky.clientWidth / Math.max(1, sky.clientHeight)));
const flock = new Flock(COUNTS[slider.valueAsNumber], aspect());

/** @type {Renderer | undefined} */
let renderer;
/** @type {Search} */
let search = new PlainSearch();
let searchName = "plain";
/** @type {{ name: string, milliseconds: number, color: string }[]} */
let times = [];
let paused = false;
/** Set by the controls, and acted on between frames. */
let changed = true;
let worldChanged = true;

// ---- Frames ----

function startRenderer() {
    const gl = sky.getContext("webgl2", { alpha: false, antialias: false, depth: false });
    renderer = gl ? new Renderer(gl) : undefined;
    element("#no-webgl").hidden = Boolean(gl);
    changed = true;
}

/** Brings the world and the search in line with the window and the controls. */
async function configure() {
    const count = COUNTS[slider.valueAsNumber];
    if (count !== flock.count) {
        flock.setCount(count);
        times = [];
        for (const time of document.querySelectorAll("fieldset span")) time.textContent = "";
    }
    element("#count-text").textContent = slider.ariaValueText = count.toLocaleString("en");

    flock.setAspect(aspect());
    const ratio = Math.min(devicePixelRatio, Math.sqrt(MAX_PIXELS / (sky.clientWidth * sky.clientHeight)));
    for (const canvas of [sky, marks.canvas, chart.canvas]) {
        canvas.width = Math.round(ratio * canvas.clientWidth);
        canvas.height = Math.round(ratio * canvas.clientHeight);
    }

    search.dispose();
    searchName = find("input[name=search]:checked", HTMLInputElement).value;
    try {
        search =
            searchName === "scalar" || searchName === "simd128"
                ? await createLibrarySearch(flock, searchName)
                : new PlainSearch();
    } catch (error) {
        if (!(error instanceof SpatialError && error.code === "UNSUPPORTED")) throw error;
        element("#no-simd").hidden = false;
        radio("scalar").disabled = radio("simd128").disabled = radio("plain").checked = true;
        await configure();
    }
}

/** @param {number} milliseconds */
function showTime(milliseconds) {
    const label = element(`label:has([value=${searchName}])`);
    times = [
        ...times.slice(1 - CHART_FRAMES),
        { name: searchName, milliseconds, color: getComputedStyle(label).color },
    ];
    drawTimes(chart, times, CHART_FRAMES);
    element("#time").textContent = milliseconds.toFixed(1);
    const own = times.filter(({ name }) => name === searchName).map((time) => time.milliseconds);
    const median = own.sort((a, b) => a - b)[own.length >> 1];
    element(`#${searchName}-time`).textContent = `${median.toFixed(1)} ms`;
}

function searchAndDraw() {
    const start = performance.now();
    search.run(flock);
    showTime(performance.now() - start);

    renderer?.draw(flock);
    drawMarks(marks, flock);
    element("#loupe").hidden = flock.selected < 0;
    if (flock.selected >= 0) element("#neighbors").textContent = String(drawLoupe(loupe, flock, search));
}

async function fly() {
    for (let last = -Infinity; ;) {
        const now = await new Promise(requestAnimationFrame);
        if (now - last < SHORTEST_FRAME_MILLISECONDS || (paused && !changed && !worldChanged)) continue;
        last = now;
        changed = false;
        if (worldChanged) {
            worldChanged = false;
            await configure();
        } else if (!paused) {
            flock.step(search);
        }
        searchAndDraw();
    }
}

// ---- Controls ----

/** @param {MouseEvent} event */
const pointOf = ({ offsetX, offsetY }) => ({
    x: (flock.width * Math.min(Math.max(offsetX, 0), sky.clientWidth - 1)) / sky.clientWidth,
    y: (flock.height * Math.min(Math.max(offsetY, 0), sky.clientHeight - 1)) / sky.clientHeight,
});

/** @param {number} row */
function select(row) {
    flock.selected = row;
    changed = true;
}

sky.addEventListener("pointermove", (event) => (flock.lure = pointOf(event)));
sky.addEventListener("pointerleave", () => (flock.lure = undefined));
sky.addEventListener("click", (event) => select(flock.pick(pointOf(event))));
element("#loupe button").addEventListener("click", () => select(-1));
element("form").addEventListener("input", () => (worldChanged = true));
addEventListener("resize", () => (worldChanged = true));
pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Fly" : "Pause";
});
sky.addEventListener("webglcontextlost", (event) => {
    event.preventDefault(); // which asks the browser to restore it
    renderer = undefined;
    element("#no-webgl").hidden = false;
});
sky.addEventListener("webglcontextrestored", startRenderer);

try {
    startRenderer();
    await fly();
} catch (error) {
    Object.assign(element("#failure"), { hidden: false, textContent: `The flock has stopped. ${error}` });
    throw error;
}
