import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";

const readme = readFileSync("node_modules/spatial-grid/README.md", "utf8");
const code = [...readme.matchAll(/^```js\n(.*?)^```/gms)].map((match) => match[1]).join("");

test("the README's code prints what its comments say", () => {
    const expected = [...code.matchAll(/console\.log.*\/\/ (.*)/g)].map((match) => `${match[1]}\n`);
    assert.ok(expected.length > 0);
    assert.equal(
        execFileSync(process.execPath, ["--input-type=module"], { input: code, encoding: "utf8" }),
        expected.join(""),
    );
});

test("TypeScript accepts that code, and rejects a plain array", () => {
    writeFileSync("readme.mts", `${code}\n// @ts-expect-error\ngrid.build([0, 0, 0]);\n`);
    const flags = ["--noEmit", "--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext"];
    const { status, stdout } = spawnSync("npx", ["tsc", ...flags, "readme.mts"], { encoding: "utf8" });
    assert.equal(status, 0, stdout);
});
