// Scopes, stores and streams of `Taps`. Two of them on one store stand for two workers.
import assert from "node:assert/strict";
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { RESP_TYPES } from "redis";
import { conversationPlace, Log, Tap, Taps } from "../../bindings/node/dist/index.js";
import { scratch } from "../../bindings/node/test/support.js";
import { agent, answer, directory, greeting, model, Page, redis, route, shown, until } from "./service.js";

const memory = () => ({ open() {} });
const pageOf = (tap) => new Page(tap.log.sseResponse({ as: "ai-sdk" }));
const read = async (tap, kind) => (await tap.refresh(), shown(tap.log, kind));

async function setUp(t, open, options) {
  const [store, server] = [await open(t), await model(t)];
  const worker = async () => {
    const taps = new Taps({ store: await store.open(options) });
    t.after(() => taps.close());
    const chat = agent(server.baseURL, taps.fetch);
    return { taps, chat, say: (name, said, id = name) => taps.turn(id, () => chat(name, said)) };
  };
  const one = await worker();
  return { store, server, ...one, other: open === memory ? one : await worker() };
}

/** The messages of the process's warnings, from now until the test ends. */
function warnings(t) {
  const messages = [];
  const listener = ({ message }) => messages.push(message);
  process.on("warning", listener);
  t.after(() => process.off("warning", listener));
  return messages;
}

/** Has so many other conversations used that those before them are let go. */
async function crowd(taps) {
  for (let number = 0; number < 40; number++) await read(taps.get(`passer-by ${number}`));
}

for (const open of [memory, directory, redis]) {
  describe(open.name, () => {
    test("only the turn's own traffic is recorded", async (t) => {
      const { taps, chat, say, other } = await setUp(t, open);
      await chat("before");
      const result = await taps.turn("ann", async (tap) => {
        await taps.aside(() => chat("title"));
        await Promise.all([tap.aside(() => chat("guardrail")), say("bob"), chat("ann")]);
        assert.equal(await answer(tap.ask("Well?", { fetch: taps.fetch })), greeting("ann"));
        return 42;
      });
      assert.equal(result, 42);
      for (const name of ["ann", "bob"]) assert.equal(await read(other.taps.get(name)), greeting(name));
    });

    test("a page that comes first sees the words before a pause, and a second turn is refused unsent", async (t) => {
      const { server, taps, say, other } = await setUp(t, open);
      const page = pageOf(other.taps.get("ann"));
      const turn = say("ann", ["hold"]);
      await page.shows("Hello ann, ");
      for (const each of [taps, other.taps]) {
        await assert.rejects(each.turn("ann", assert.fail), { reason: "conversation-busy" });
      }
      server.release();
      assert.deepEqual([await turn, (await page.ended).text], [greeting("ann"), greeting("ann")]);
    });

    test("a stream that is made as a turn is started is of that turn", async (t) => {
      const { taps, say } = await setUp(t, open);
      await say("ann");
      const turn = say("bob", ["hi", greeting("ann"), "more"], "ann");
      assert.equal((await pageOf(taps.get("ann")).ended).text, await turn);
    });

    test("a turn that throws ends its page with the error's class alone, even before any request", async (t) => {
      const { taps, other } = await setUp(t, open);
      let page;
      const work = async () => {
        page = pageOf(other.taps.get("ann"));
        await other.taps.get("ann").refresh();
        throw new RangeError("a secret");
      };
      await assert.rejects(taps.turn("ann", work), RangeError);
      const events = JSON.stringify((await page.ended).events);
      assert.deepEqual([events.includes("RangeError"), events.includes("secret")], [true, false]);
    });

    test("traffic that outlives its turn is not recorded, and warns once", async (t) => {
      const { taps, chat } = await setUp(t, open);
      const [warned, { promise, resolve }] = [warnings(t), Promise.withResolvers()];
      const [late] = await taps.turn("ann", async () => {
        await chat("ann");
        return [promise.then(() => Promise.all([chat("late"), chat("later")]))];
      });
      resolve();
      assert.deepEqual(await late, [greeting("late"), greeting("later")]);
      assert.equal(await read(taps.get("ann")), greeting("ann"));
      assert.equal(warned.filter((message) => /outlived/.test(message)).length, 1);
    });

    test("any string is an id of its own", async (t) => {
      const { store, taps, say, other } = await setUp(t, open);
      const ids = ["", ".", "../up", "/a/b", "a", "A", "con", "\0", "a\nb", "{a}", "é", "\ud83d", "\ufffd"];
      ids.push("x".repeat(5000), "__proto__", "a.jsonl.threads", "a}:lease");
      await Promise.all(ids.map((id, number) => say(`n${number}`, ["hi"], id)));
      for (const [number, id] of ids.entries()) assert.equal(await read(other.taps.get(id)), greeting(`n${number}`));
      if (open === directory) assert.deepEqual(readdirSync(dirname(store.path)), ["yet"]);
      assert.throws(() => taps.get(undefined), { code: "INVALID_ARGUMENT" });
    });

    test("an unknown id makes nothing, and borrows no key", async (t) => {
      const { store, server, taps, say } = await setUp(t, open);
      await say("ann");
      const before = await store.names?.();
      const tap = taps.get("nobody");
      assert.deepEqual([await read(tap), tap.threads()], ["", []]);
      await assert.rejects(async () => answer(tap.ask("Well?")), { reason: "no-request" });
      assert.deepEqual([await store.names?.(), server.requests.length], [before, 1]);
    });

    test("a tap, a log and a thread that are held outlast idleness and another holder's close", async (t) => {
      const { server, taps, say, other } = await setUp(t, open);
      await say("ann");
      const tap = taps.get("ann");
      const [{ log }, thread] = [tap, tap.thread()];
      taps.get("ann").close();
      taps.get("ann").log.close();
      await crowd(taps);
      assert.equal(shown(log), greeting("ann"));
      assert.equal(await answer(thread.ask("Well?")), greeting("ann"));
      await other.say("ann", ["hi", greeting("ann"), "a later word"]);
      await crowd(taps);
      await answer(thread.ask("Now?", { catchUp: true, ...route(server.baseURL, "ann") }));
      assert.match(server.requests.at(-1).text, /a later word.*Well\?/);
    });

    test("forget drops the key, and deletes nothing from a store", async (t) => {
      const { taps, say } = await setUp(t, open);
      await say("ann");
      taps.forget("ann");
      await assert.rejects(async () => answer(taps.get("ann").ask("Well?")), { reason: "no-request" });
      assert.equal(await read(taps.get("ann")), open === memory ? "" : greeting("ann"));
    });

    if (open === memory) return;

    test("closing in mid-turn spares the agent, and frees the conversation", async (t) => {
      const { server, taps, say, other } = await setUp(t, open);
      const [turn, page] = [say("ann", ["hold"]), pageOf(other.taps.get("ann"))];
      await page.shows("Hello ann, ");
      await taps.close();
      await page.ended;
      server.release();
      assert.equal(await turn, greeting("ann"));
      assert.equal(await read(other.taps.get("ann"), "notice"), "interrupted");
      assert.equal(await other.taps.turn("ann", () => "free"), "free");
    });

    test("another worker follows a side thread, and its question takes the place of an open one", async (t) => {
      const { server, taps, say, other } = await setUp(t, open);
      await say("ann");
      const thread = taps.get("ann").thread();
      const first = answer(thread.ask("hold"));
      const tap = other.taps.get("ann");
      await until(async () => (await tap.refresh(), tap.threads().length > 0));
      const page = pageOf(tap.thread(thread.id));
      await page.shows("Hello ann, ");
      assert.equal(await answer(tap.thread(thread.id).ask("Next?", route(server.baseURL, "ann"))), greeting("ann"));
      await page.ended;
      server.release();
      await assert.rejects(first, { reason: "superseded" });
      await answer(thread.ask("Last?"));
      assert.match(server.requests.at(-1).text, /Next\?.*Last\?/);
    });

    test("handles and descriptors follow the busy conversations, and a key outlasts its log", async (t) => {
      const { taps, say } = await setUp(t, open);
      const many = async (from, to) => {
        for (let number = from; number < to; number++) {
          const reading = taps.turn(`n${number}`, () => [pageOf(taps.get(`n${number}`))]);
          await (await reading)[0].ended;
        }
      };
      await say("n0");
      await many(1, 50);
      const descriptors = readdirSync("/proc/self/fd").length;
      const probe = new Log();
      await many(50, 300);
      assert.ok(readdirSync("/proc/self/fd").length <= descriptors + 2);
      let handles = 0;
      for (let id = new Log().id; id > probe.id; id--) {
        try {
          probe.call("log_info", undefined, undefined, id);
          handles++;
        } catch ({ code }) {
          assert.equal(code, "BAD_HANDLE");
        }
      }
      assert.ok(handles > 0 && handles < 40, `${handles} handles`);
      globalThis.gc();
      assert.equal(await answer(taps.get("n0").ask("Well?")), greeting("n0"));
    });
  });
}

describe("a store that fails", () => {
  test("a directory that cannot be made spares the agent, and the next turn tries again", async (t) => {
    const { store, taps, chat, say } = await setUp(t, directory);
    const warned = warnings(t);
    writeFileSync(dirname(store.path), "");
    await taps.turn("ann", async (tap) => {
      assert.equal(await chat("ann"), greeting("ann"));
      assert.throws(() => tap.ask("Well?"), { reason: "recording-failed" });
    });
    await until(() => warned.length > 0);
    rmSync(dirname(store.path));
    await say("ann");
    assert.equal(await answer(taps.get("ann").ask("Well?")), greeting("ann"));
  });

  test("Redis that is lost in mid-turn holds no turn up, and gets the lines when it is back", async (t) => {
    const { store, server, taps, chat, say, other } = await setUp(t, redis);
    const [warned, page] = [warnings(t), pageOf(other.taps.get("ann"))];
    const turn = taps.turn("ann", async (tap) => {
      const text = await chat("ann", ["hold"]);
      await until(() => warned.some((message) => /EVAL/.test(message)));
      await assert.rejects(answer(tap.ask("Well?")), { reason: "recording-failed" });
      return text;
    });
    await page.shows("Hello ann, ");
    await store.stop();
    server.release();
    assert.deepEqual([await turn, await say("bob")], [greeting("ann"), greeting("bob")]);

    await store.start();
    assert.equal((await page.ended).text, greeting("ann"));
    await say("ann", ["hold", greeting("ann"), "more"]);
    assert.equal(await answer(taps.get("ann").ask("Well?")), greeting("ann"));
    assert.equal(await read(other.taps.get("ann")), greeting("ann").repeat(2));
  });

  test("a turn that another worker took for dead says so, and leaves the stream whole", async (t) => {
    const { store, server, taps, say, other } = await setUp(t, redis);
    const [warned, page, turn] = [warnings(t), pageOf(other.taps.get("ann")), say("ann", ["hold"])];
    await page.shows("Hello ann, ");
    await until(async () => {
      await store.client.del(conversationPlace("ann").lease);
      return (await read(other.taps.get("ann"), "notice")) === "interrupted";
    });
    server.release();
    assert.equal(await turn, greeting("ann"));
    await until(() => warned.some((message) => /lease/.test(message)));
    assert.equal(await read(taps.get("ann")), "Hello ann, ");
  });
});

for (const [name, options] of Object.entries({
  RESP2: { RESP: 2 },
  "a key prefix and Buffers": {
    keyPrefix: "app:",
    commandOptions: { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } },
  },
})) {
  test(`a Redis client with ${name} is a store`, async (t) => {
    const { store, server, say, other } = await setUp(t, redis, options);
    const [page, turn] = [pageOf(other.taps.get("ann")), say("ann", ["hold"])];
    await page.shows("Hello ann, ");
    server.release();
    assert.equal((await page.ended).text, await turn);
    assert.deepEqual(await store.names(), [(options.keyPrefix ?? "") + conversationPlace("ann").stream]);
  });
}

test("a key that a server's error quotes is kept out of the store", async (t) => {
  const [store, key] = [directory(t), "made-up-0123456789"];
  const refuse = async () => Response.json({ error: { message: `key-${key} is revoked` } }, { status: 401 });
  const taps = new Taps({ store: store.path, fetch: refuse });
  await assert.rejects(taps.turn("ann", () => agent("http://127.0.0.1/v1", taps.fetch)(key)));
  await assert.rejects(answer(taps.get("ann").ask("Well?")), { reason: "server-error" });
  assert.ok(store.dump().match(/is revoked/g).length >= 2);
  assert.ok(!store.dump().includes(key));
});

test("what is no store is refused", () => {
  for (const store of ["", null, {}, 3]) assert.throws(() => new Taps({ store }), { code: "INVALID_ARGUMENT" });
});

describe("a plain tap", () => {
  test("has turns, which other tasks' traffic stays out of", async (t) => {
    const [server, tap] = [await model(t), new Tap()];
    const [chat, page] = [agent(server.baseURL, tap.fetch), pageOf(tap)];
    const turn = tap.turn(async () => (await tap.aside(() => chat("title")), chat("ann", ["hold"])));
    await page.shows("Hello ann, ");
    await chat("bob");
    server.release();
    await turn;
    assert.equal(shown(tap.log), greeting("ann"));
  });

  test("saves the words before a pause for a reader of its file, and ends its turn when it is closed", async (t) => {
    const [server, path] = [await model(t), join(scratch(t), "chat.jsonl")];
    const tap = new Tap({ path });
    const log = await Log.open(path, { format: "wire" });
    const page = new Page(log.sseResponse({ as: "ai-sdk", refresh: true }));
    const reply = agent(server.baseURL, tap.fetch)("ann", ["hold"]);
    await page.shows("Hello ann, ");
    tap.close();
    await page.ended;
    server.release();
    assert.equal(await reply, greeting("ann"));
  });

  const encoders = { gzip: gzipSync, "gzip, BR": (text) => brotliCompressSync(gzipSync(text)) };
  for (const [encoding, encode] of Object.entries(encoders)) {
    test(`reads a request in ${encoding}, and asks without that header`, async () => {
      const sent = [];
      const choices = [{ index: 0, message: { role: "assistant", content: "Fine." }, finish_reason: "stop" }];
      const tap = new Tap({ fetch: async (_, init) => sent.push(init) && Response.json({ choices }) });
      const body = encode(JSON.stringify({ model: "m", messages: [{ role: "user", content: "squeezed" }] }));
      const headers = { "content-type": "application/json", "content-encoding": encoding };
      await (await tap.fetch("http://127.0.0.1/v1/chat/completions", { method: "POST", headers, body })).text();
      assert.equal(await answer(tap.ask("Well?")), "Fine.");
      assert.deepEqual([sent[0].body, sent[1].headers.has("content-encoding")], [body, false]);
      assert.match(String(sent[1].body), /squeezed/);
    });
  }

  test("passes on how long a server asks to wait", async () => {
    const headers = { "retry-after": "30" };
    const tap = new Tap({ fetch: async () => Response.json({ error: { message: "busy" } }, { status: 429, headers }) });
    const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: "hi" }] });
    const init = { method: "POST", headers: { "content-type": "application/json" }, body };
    await (await tap.fetch("http://127.0.0.1/v1/chat/completions", init)).text();
    assert.ok(tap.log.sse({ as: "ai-sdk" }).waitMs > 20_000);
  });
});
