// The page against each server, with llama.cpp's server and the small model that `.ci/llama` installs.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { eventually, launchBrowser, listen, openTab, SERVERS, startApp } from "./harness.js";

const INSTALLED = process.env.SIDELOG_LLAMA ?? fileURLToPath(new URL("../../../target/llama", import.meta.url));
const skip = !process.env.CI && !existsSync(INSTALLED) && `no llama.cpp in ${INSTALLED} (run .ci/llama)`;

async function startLlama(t) {
  const probe = createServer();
  const port = await listen(probe);
  probe.close();
  const options = `--host 127.0.0.1 --port ${port} --offline --jinja --no-webui --no-warmup --fit off --threads 1
    --ctx-size 2048 --parallel 1 --temp 0 --predict 16`.split(/\s+/);
  const llama = spawn(`${INSTALLED}/env/bin/llama-server`, ["--model", `${INSTALLED}/model.gguf`, ...options], {
    stdio: "ignore",
    env: { OMP_NUM_THREADS: "1", MKL_NUM_THREADS: "1" },
  });
  t.after(() => llama.kill("SIGKILL"));
  await eventually(() => fetch(`http://127.0.0.1:${port}/health`).then(({ status }) => status, String), 200);
  return `http://127.0.0.1:${port}/v1`;
}

test("llama-server answers", { skip }, async (t) => {
  const [url, browser] = await Promise.all([startLlama(t), launchBrowser()]);
  t.after(() => browser.close());

  for (const [name, command] of Object.entries(SERVERS)) {
    await t.test(`two turns from two tabs, and a side question, through ${name}`, async (t) => {
      const app = await startApp(command, url);
      const context = await browser.newContext();
      t.after(async () => (await context.close(), app.close()));
      const a = await openTab(context, app.url);
      const b = await openTab(context, a.page.url());

      for (const [turn, tab, prompt] of [[1, a, "My name is Ada."], [2, b, "What is my name?"]]) {
        await tab.type(prompt);
        for (const each of [a, b]) {
          await eventually(async () => (await each.texts(".reply")).length, turn);
          await each.idle();
        }
      }
      t.diagnostic(JSON.stringify(await a.texts()));
      assert.deepEqual(await a.texts(), await b.texts());
      assert.deepEqual(await a.texts(".error"), []);
      assert.match((await a.texts(".reply"))[1], /Ada/);

      await a.type("/btw who am I?");
      await a.page.locator("aside p:not(.error)", { hasText: /\w/ }).waitFor();
    });
  }
});
