// A chat service of two worker processes, each with one SDK client, on a directory and on a real Redis.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { describe, test } from "node:test";
import { directory, greeting, model, Page, redis } from "./service.js";

async function worker(t, { kind, path }, baseURL) {
  const child = spawn(process.execPath, ["service-worker.js", kind, path, baseURL], { cwd: import.meta.dirname });
  t.after(() => child.kill("SIGKILL"));
  const self = { child, warnings: "" };
  child.stderr.on("data", (text) => (t.diagnostic(text), (self.warnings += text)));
  const port = Number(await once(child.stdout, "data"));
  const post = (action, body) =>
    fetch(`http://127.0.0.1:${port}/${action}`, { method: "POST", body: JSON.stringify(body) });
  return Object.assign(self, {
    post,
    call: async (action, body) => (await post(action, body)).json(),
    page: async (name) => new Page(await post("page", { name })),
  });
}

async function service(t, open) {
  const [store, server] = [await open(t), await model(t)];
  return { store, server, workers: await Promise.all([0, 1].map(() => worker(t, store, server.baseURL))) };
}

describe("two workers", { concurrency: true }, () => {
  for (const open of [directory, redis]) {
    test(`${open.name}: fifty people who all begin with "hi" stay apart`, async (t) => {
      const { store, server, workers } = await service(t, open);
      const shuffled = () => (Math.random() < 0.5 ? workers : workers.toReversed());

      async function person(name) {
        const said = [];
        for (const prompt of ["hi", `I am ${name}`, "hi"]) {
          const [one, other] = shuffled();
          said.push(prompt);
          const reply = await one.post("say", { name, said });
          const page = await other.page(name);
          said.push(await reply.json());
          assert.deepEqual([said.at(-1), (await page.ended).text], [greeting(name), greeting(name)]);
          if (said.length === 2) {
            assert.equal((await other.call("ask", { name, question: "Who?" })).reason, "no-request");
            assert.equal(await one.call("ask", { name, question: `Is ${name} here?` }), greeting(name));
          } else {
            const followUp = { name, question: "And?", followUp: true, isRouted: true };
            assert.equal(await other.call("ask", followUp), greeting(name));
          }
        }
        const text = greeting(name).repeat(3);
        const threads = [{ user: `Is ${name} here?And?And?`, text, notice: "" }];
        for (const { call } of workers) {
          const history = await call("history", { name });
          assert.deepEqual(history, { user: `hiI am ${name}hi`, text, notice: "", threads });
        }
      }
      await Promise.all(Array.from({ length: 50 }, (_, number) => person(`person${number}`)));

      assert.equal(server.requests.length, 50 * 6);
      for (const { name, text } of server.requests) {
        assert.deepEqual([...new Set([name, ...(text.match(/person\d+/g) ?? [])])], [name]);
      }
      const stored = await store.dump();
      assert.match(stored, /I am person49/);
      assert.doesNotMatch(stored, /key-|127\.0\.0\.1/);
      for (const { warnings } of workers) assert.equal(warnings, "");
    });

    test(`${open.name}: the turn of a worker that is killed is busy until then, and its pages end`, async (t) => {
      const { server, workers } = await service(t, open);
      const [[doomed, other], name] = [workers, "ann"];
      const reply = await doomed.post("say", { name, said: ["hold"] });
      const pages = [await other.page(name), await other.page(name)];
      for (const page of pages) await page.shows("Hello ann, ");
      assert.equal((await other.call("say", { name, said: ["me too"] })).reason, "conversation-busy");
      assert.equal(server.requests.length, 1);

      doomed.child.kill("SIGKILL");
      await assert.rejects(reply.text());
      for (const page of pages) assert.equal((await page.ended).text, "Hello ann, ");
      assert.equal((await other.call("history", { name })).notice, "interrupted");
      assert.equal(await other.call("say", { name, said: ["hold", "Hello ann, ", "again"] }), greeting(name));
      assert.equal((await (await other.page(name)).ended).text, greeting(name));
    });
  }
});
