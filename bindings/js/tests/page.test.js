// Drives examples/web in headless Chromium, and leaves its screenshots in $BUILD_DIR/bindings/js/screenshots.
import assert from "node:assert/strict";
import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { PNG } from "pngjs";

const DESKTOP = { viewport: { width: 1280, height: 720 } };
const PHONE = { viewport: { width: 360, height: 700 }, deviceScaleFactor: 2, isMobile: true, hasTouch: true };
const SMALL = { viewport: { width: 740, height: 360 } };

const browser = await chromium.launch({
    executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim(),
    args: ["--enable-unsafe-swiftshader", "--disable-quic"], // WebGL without a GPU
});
const server = spawn("examples/web/serve", ["0"], {
    cwd: process.env.PROJECT_DIR,
    stdio: ["ignore", "pipe", "ignore"],
});
after(async () => {
    server.kill();
    await browser.close();
});
const [url] = /http:\S+\//.exec(await once(server.stdout, "data"));

/** Software WebGL is slow, so the page gets a frame only when `run` gives it one. */
function holdFrames() {
    let waiting = Promise.withResolvers();
    let now = 0;
    window.requestAnimationFrame = (callback) => waiting.resolve(callback);
    window.addEventListener("error", (event) => waiting.reject(event.error));
    window.runFrames = async (count) => {
        for (let frame = 0; frame < count; frame++) {
            const callback = await waiting.promise;
            waiting = Promise.withResolvers();
            callback((now += 17));
        }
        await waiting.promise;
    };
}

async function open(t, device, prepare) {
    const page = await browser.newPage(device);
    const errors = [];
    page.setDefaultTimeout(300_000);
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => /GL_INVALID|WebGL: /.test(message.text()) && errors.push(message.text()));
    t.after(() => page.close());
    await page.addInitScript(holdFrames);
    await prepare?.(page);
    await page.goto(url);
    return { page, errors, run: (count) => page.evaluate((frames) => window.runFrames(frames), count) };
}

/** The share of the sky that has each of the flock's colours. */
async function colors(page, name) {
    const path = `${process.env.BUILD_DIR}/bindings/js/screenshots/${name}.png`;
    const { data, width } = PNG.sync.read(await page.screenshot({ path }));
    const sky = await page.locator("#sky").boundingBox();
    const pixels = width * Math.floor((sky.height * width) / sky.width);
    const shares = { night: 0, teal: 0, blue: 0, violet: 0 };
    for (let at = 0; at < 4 * pixels; at += 4) {
        const [r, g, b] = [data[at], data[at + 1], data[at + 2]];
        if (r + g + b < 60) shares.night += 1 / pixels;
        else if (g > b && b > r) shares.teal += 1 / pixels;
        else if (b > g && g > r) shares.blue += 1 / pixels;
        else if (b > r && r > g) shares.violet += 1 / pixels;
    }
    return shares;
}

async function assertFlockShows(page, name) {
    const shares = await colors(page, name);
    assert.ok(shares.night > 0.3 && Object.values(shares).every((share) => share > 0.01), JSON.stringify(shares));
}

/** Whether a predator's opaque body is at this point of the page. */
function hasPredatorAt(page, x, y) {
    return page.locator("#marks").evaluate(
        (canvas, point) => {
            const [left, top] = point.map((value) => (value * canvas.width) / canvas.clientWidth);
            return canvas.getContext("2d").getImageData(left, top, 1, 1).data[3] === 255;
        },
        [x, y],
    );
}

const text = (page, selector) => page.locator(selector).textContent();
const notices = (page) => page.locator("#notices p:visible").allInnerTexts();

test("a desktop shows 100,000 boids, and all three searches agree on a clicked boid", async (t) => {
    const { page, errors, run } = await open(t, DESKTOP);
    await run(8);
    assert.equal(await text(page, "#count-text"), "100,000");
    await page.getByRole("button", { name: "Pause" }).click();
    await page.mouse.click(640, 90);
    await run(1);
    await assertFlockShows(page, "desktop");
    const neighbors = await text(page, "#neighbors");
    assert.ok(neighbors > 0 && (await page.locator("#loupe").isVisible()));

    for (const name of ["plain", "scalar", "simd128"]) {
        await page.locator(`[value=${name}]`).check();
        await run(1);
        assert.equal(await text(page, "#neighbors"), neighbors);
        assert.match(await text(page, `#${name}-time`), /^\d+\.\d ms$/);
    }
    assert.ok((await text(page, "#time")) > 0);
    await page.getByRole("button", { name: "Close" }).click();
    await run(1);
    assert.ok(await page.locator("#loupe").isHidden());
    assert.deepEqual([errors, await notices(page)], [[], []]);
});

test("a phone fits the flock and every control, and a tap selects", async (t) => {
    const { page, errors, run } = await open(t, PHONE);
    await run(6);
    await page.touchscreen.tap(120, 300);
    await run(2);
    await assertFlockShows(page, "phone");
    assert.ok(await page.locator("#loupe").isVisible());
    for (const part of await page.locator("input, button, canvas, form p, label").all()) {
        const { x, y, width, height } = await part.boundingBox();
        assert.ok(x >= 0 && y >= 0 && x + width <= PHONE.viewport.width && y + height <= PHONE.viewport.height);
    }
    assert.ok((await page.locator("#sky").boundingBox()).height > 0.7 * PHONE.viewport.height);
    assert.deepEqual(errors, []);
});

test("the slider sets the count, and a predator follows the mouse or a finger", async (t) => {
    const { page, errors, run } = await open(t, { ...SMALL, hasTouch: true });
    await page.locator("#count").fill("0");
    await run(1);
    assert.equal(await text(page, "#count-text"), "1,000");
    assert.ok((await colors(page, "few")).night > 0.9);

    assert.ok(!(await hasPredatorAt(page, 150, 100)));
    await page.mouse.move(150, 100);
    await run(50);
    assert.ok(await hasPredatorAt(page, 150, 100));

    const devtools = await page.context().newCDPSession(page);
    await devtools.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [{ x: 170, y: 100 }] });
    await devtools.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: [{ x: 250, y: 150 }] });
    await run(50);
    assert.ok(await hasPredatorAt(page, 250, 150));
    assert.deepEqual(errors, []);
});

test("the flock comes back after a lost context, and fills a turned screen", async (t) => {
    const { page, errors, run } = await open(t, SMALL);
    await run(1);
    await page.locator("#sky").evaluate((sky) => {
        window.loser = sky.getContext("webgl2").getExtension("WEBGL_lose_context");
        window.loser.loseContext();
    });
    await page.locator("#no-webgl").waitFor();
    await page.evaluate(() => window.loser.restoreContext());
    await page.locator("#no-webgl").waitFor({ state: "hidden" });
    await page.setViewportSize({ width: 360, height: 740 });
    await page.screenshot(); // by when the page has heard of its new size
    await run(4);
    await assertFlockShows(page, "turned");
    assert.deepEqual(
        errors.filter((error) => !error.includes("CONTEXT_LOST")),
        [],
    );
});

test("without WebGL the page says so, and still searches", async (t) => {
    const { page, errors, run } = await open(t, SMALL, (page) =>
        page.addInitScript(() => {
            const { getContext } = HTMLCanvasElement.prototype;
            HTMLCanvasElement.prototype.getContext = function (kind) {
                return kind === "2d" ? getContext.call(this, kind) : null;
            };
        }),
    );
    await run(2);
    await colors(page, "no-webgl");
    assert.match((await notices(page)).join(), /^WebGL 2 is missing/);
    assert.ok((await text(page, "#time")) > 0);
    assert.deepEqual(errors, []);
});

test("without SIMD the page says so, and flies on the plain grid", async (t) => {
    const { page, errors, run } = await open(t, SMALL, (page) =>
        page.addInitScript(() => (WebAssembly.validate = () => false)),
    );
    await run(4);
    await assertFlockShows(page, "no-simd");
    assert.match((await notices(page)).join(), /^WebAssembly SIMD is missing/);
    assert.ok(await page.locator("[value=plain]").isChecked());
    assert.ok(await page.locator("[value=simd128]").isDisabled());
    assert.deepEqual(errors, []);
});

test("a failed download is reported on the page", async (t) => {
    const { page, run } = await open(t, SMALL, (page) =>
        page.route("**/*.wasm", (route) => route.fulfill({ status: 404 })),
    );
    await assert.rejects(run(1));
    assert.match((await notices(page)).join(), /spatial\.wasm could not be fetched: status 404/);
});
