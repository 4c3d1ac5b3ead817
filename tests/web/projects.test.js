// The packed tarball in fresh projects, with each tool's default settings.
import assert from "node:assert/strict";
import { copyFileSync, cpSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { checkRequest, deriveDisplay, Log } from "sidelog";
import { freePort, freshProject, newPage, run, sample, scratch, startModel, startServer } from "./support.js";

const ANSWER = ["Two tests ", "are left."];

/** Checks what `ask.js` returned, and the side request that it sent. */
function checkAsked(model, { answer }) {
  const [parent, side] = model.requests.splice(0);
  assert.equal(answer, ANSWER.join(""));
  assert.deepEqual(side.messages[0], parent.messages[0]);
  assert.match(JSON.stringify(side.messages.at(-1)), /What is left\?/);
  assert.deepEqual(checkRequest("openai", side), []);
}

async function projectThatAsks(t, name) {
  const dir = await freshProject(t, name);
  copyFileSync(join(import.meta.dirname, "ask.js"), join(dir, "ask.js"));
  return dir;
}

/** What the Vite page should show, by the native library. */
function blocksOfSample() {
  const log = new Log();
  log.append(readFileSync(sample));
  return deriveDisplay(log.view({ as: "transcript" }).items).map((block) => block.text ?? block.kind);
}

describe("fresh projects", { concurrency: true }, () => {
  test("a Vite page folds a stream, built and in development", async (t) => {
    const dir = await freshProject(t, "vite");
    cpSync(sample, join(dir, "public/session.jsonl"));
    await run(dir, "npx", "vite", "build");
    const page = await newPage(t);
    for (const command of ["preview", "dev"]) {
      const args = ["node_modules/vite/bin/vite.js", command, "--host=127.0.0.1", `--port=${await freePort()}`];
      await page.goto(await startServer(t, dir, args));
      await page.waitForSelector("body.done");
      assert.deepEqual(await page.locator("p").allTextContents(), blocksOfSample());
    }
  });

  test("a Next.js standalone build asks from Node and from the edge, and folds in its page", async (t) => {
    const [dir, deployed, model] = [await projectThatAsks(t, "next"), scratch(t), await startModel(t, ANSWER)];
    await run(dir, "npx", "next", "build");
    cpSync(join(dir, ".next/standalone"), deployed, { recursive: true, verbatimSymlinks: true });
    cpSync(join(dir, ".next/static"), join(deployed, ".next/static"), { recursive: true });
    rmSync(dir, { recursive: true });

    const settings = { HOSTNAME: "127.0.0.1", PORT: await freePort(), MODEL_URL: model.url, LOG_PATH: sample };
    const url = await startServer(t, deployed, ["server.js"], settings);
    for (const route of ["ask", "edge"]) checkAsked(model, await (await fetch(`${url}/${route}`)).json());
    const page = await newPage(t);
    await page.goto(url);
    await page.getByText("Hello, page").waitFor();
  });

  test("a Node program", { concurrency: 1 }, async (t) => {
    const [dir, model] = [await projectThatAsks(t, "esbuild"), await startModel(t, ANSWER)];
    async function ask(cwd, program) {
      const asked = JSON.parse(await run(cwd, process.execPath, program, model.url, sample));
      checkAsked(model, asked);
      return asked.file;
    }
    /** Moves a path of the project away until the test ends. */
    function hide(t, path) {
      renameSync(join(dir, path), join(dir, "hidden"));
      t.after(() => renameSync(join(dir, "hidden"), join(dir, path)));
    }
    const bundle = (...flags) => run(dir, "npx", "esbuild", "main.js", "--bundle", "--platform=node", ...flags);
    const folder = `node_modules/sidelog/dist/${process.platform}-${process.arch}`;

    for (const [file, ...flags] of [["bundle.cjs"], ["bundle.mjs", "--format=esm", "--minify"]]) {
      await t.test(`asks from esbuild's ${file}, alone in a folder`, async (t) => {
        const deployed = scratch(t);
        await bundle(`--outfile=${join(deployed, file)}`, ...flags);
        assert.match(await ask(deployed, file), /no native library.*--external:sidelog/);
      });
    }

    await t.test("has files when it follows that advice", async () => {
      await bundle("--outfile=bundle.mjs", "--format=esm", "--external:sidelog");
      assert.equal(await ask(dir, "bundle.mjs"), "dsh");
    });

    for (const [what, path, why] of [
      ["its platform's library", folder, /no native library/],
      ["koffi", "node_modules/koffi", /koffi.* is not installed/],
      ["koffi's native code", "node_modules/@koromix", /koffi.* is not installed/],
    ]) {
      await t.test(`falls back without ${what}`, async (t) => {
        hide(t, path);
        assert.match(await ask(dir, "main.js"), why);
      });
    }

    await t.test("fails on a broken library", async () => {
      writeFileSync(join(dir, folder, readdirSync(join(dir, folder))[0]), "not a library");
      await assert.rejects(ask(dir, "main.js"), /cannot use the sidelog library/);
    });
  });
});
