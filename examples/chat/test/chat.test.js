// The page in two tabs of Chromium, against each server. Every test has a conversation of its own.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { after, before, describe, test } from "node:test";
import { eventually, KEY, launchBrowser, openTab, SERVERS, startApp, startModel } from "./harness.js";

const browser = await launchBrowser();
after(() => browser.close());

for (const [name, command] of Object.entries(SERVERS)) {
  describe(name, () => {
    let model, app, a, b;
    before(async () => {
      model = await startModel();
      app = await startApp(command, model.url);
      const context = await browser.newContext({ viewport: { width: 900, height: 600 } });
      [a, b] = [await openTab(context, app.url), await openTab(context, app.url)];
    });
    after(async () => (await a.page.context().close(), app.close()));

    /** A test that begins with both tabs on a new conversation. */
    const scenario = (title, run) =>
      test(title, async () => {
        const url = `${app.url}/c/${crypto.randomUUID()}`;
        await Promise.all([a, b].map(({ page }) => page.goto(url)));
        await run();
      });
    const bothShow = (...texts) => Promise.all([a.shows(...texts), b.shows(...texts)]);
    const ask = async (tab, text) => (await tab.type(text), model.next());

    async function exchange(tab, prompt, answer) {
      const reply = await ask(tab, prompt);
      reply.finish(answer);
      await eventually(async () => (await tab.texts()).slice(-2), [prompt, answer]);
      await tab.idle();
      return reply.said;
    }

    scenario("a tab that is behind keeps the other's turns, because it sends only its prompt", async () => {
      await exchange(a, "One?", "One.");
      await b.shows("One?", "One.");
      await b.setHidden(true);
      await exchange(a, "Two?", "Two.");
      const posted = b.page.waitForRequest("**/prompt");
      const third = await ask(b, "Three?");
      assert.equal((await posted).postData(), "Three?");
      assert.deepEqual(third.said, ["One?", "One.", "Two?", "Two.", "Three?"]);
      assert.deepEqual(await b.texts(), ["One?", "One."]);
      assert.equal(await b.page.locator(".sent").textContent(), "Three?");
      third.finish("Three.");
      await b.setHidden(false);
      await bothShow(...third.said, "Three.");
      assert.equal(await b.page.locator(".sent").count(), 0);
      await a.idle();
      assert.deepEqual(await exchange(a, "Four?", "Four."), [...third.said, "Three.", "Four?"]);
    });

    scenario("a reply survives a reload, even before its first word, and a cut connection", async () => {
      const reply = await ask(a, "Count <b>up</b>.");
      await a.page.reload();
      await bothShow("Count <b>up</b>.");
      await a.button("Stop").waitFor();
      reply.say("One, ");
      await bothShow("Count <b>up</b>.", "One, ");
      await b.page.reload();
      reply.say("two, ");
      await bothShow("Count <b>up</b>.", "One, two, ");
      app.cut();
      reply.finish("<i>three</i>.");
      await bothShow("Count <b>up</b>.", "One, two, <i>three</i>.");
    });

    scenario("a 500 stays on the page after a reload, and the next answer comes below its one question", async () => {
      await exchange(a, "Hello.", "Hi.");
      await a.type("Why?");
      // The SDK tries three times.
      for (let attempt = 0; attempt < 3; attempt++) (await model.next()).fail(500, "Out of order");
      await a.page.getByText("Out of order").waitFor();
      await a.idle();
      await b.page.reload();
      const [error] = await a.texts(".error");
      await bothShow("Hello.", "Hi.", "Why?", error);
      assert.deepEqual(await exchange(b, "And now?", "Because."), ["Hello.", "Hi.", "Why?", "And now?"]);
      await a.page.reload();
      await bothShow("Hello.", "Hi.", "Why?", error, "And now?", "Because.");
    });

    scenario("a first prompt that failed can be sent again", async () => {
      (await ask(a, "Hello.")).fail(401, "Wrong key");
      await b.page.getByText("Wrong key").waitFor();
      await b.idle();
      const [error] = await b.texts(".error");
      await exchange(b, "Hello.", "Hi.");
      await bothShow("Hello.", error, "Hello.", "Hi.");
    });

    scenario("an error that the SDK retries is no failure", async () => {
      (await ask(a, "Hello.")).fail(429, "Slow down");
      (await model.next()).finish("Hi.");
      await bothShow("Hello.", "Hi.");
    });

    scenario("the chat goes on after the model hangs up in mid-reply", async () => {
      const reply = await ask(a, "Tell a story.");
      reply.say("Once");
      await bothShow("Tell a story.", "Once");
      reply.hangUp();
      await b.idle();
      const ending = await b.texts(":is(.error, .notice)");
      assert.equal(ending.length, 1);
      await exchange(b, "Go on.", "The end.");
      await bothShow("Tell a story.", "Once", ...ending, "Go on.", "The end.");
    });

    scenario("a refused prompt goes back into the box, and stays there through a reload", async () => {
      const reply = await ask(a, "First.");
      await b.shows("First.");
      await b.type("Second.");
      await b.alerts("A reply is still running");
      reply.finish("Done.");
      await b.page.getByRole("alert").waitFor({ state: "detached" });
      await b.page.reload();
      await bothShow("First.", "Done.");
      assert.equal(await b.box.inputValue(), "Second.");
      await b.button("Send").click();
      (await model.next()).finish("Done again.");
      await bothShow("First.", "Done.", "Second.", "Done again.");

      const long = "x".repeat(100_001);
      await a.type(long);
      await a.alerts("1 to 100000 characters");
      assert.equal(await a.box.inputValue(), long);
    });

    scenario("Shift+Enter makes a new line", async () => {
      for (const key of ["a", "Shift+Enter", "b", "Enter"]) await a.box.press(key);
      const reply = await model.next();
      assert.deepEqual(reply.said, ["a\nb"]);
      reply.finish("Two lines. 🙂");
      await bothShow("a\nb", "Two lines. 🙂");
      assert.equal(await b.page.locator(".user").innerText(), "a\nb");
    });

    scenario("the page follows a long reply, except in a tab that has scrolled up", async () => {
      const scroller = (tab) => tab.page.getByRole("log");
      const isAtEnd = (tab) => () =>
        scroller(tab).evaluate((it) => it.scrollTop > 0 && it.scrollHeight - it.scrollTop - it.clientHeight < 2);
      const lines = "A line.\n".repeat(60);
      const reply = await ask(a, "Go.");
      reply.say(lines);
      for (const tab of [a, b]) await eventually(isAtEnd(tab), true);
      await scroller(b).evaluate((it) => it.scrollTo(0, 100));
      reply.finish(lines);
      await bothShow("Go.", lines + lines);
      await eventually(isAtEnd(a), true);
      await b.idle();
      assert.equal(await scroller(b).evaluate((it) => it.scrollTop), 100);
      await exchange(b, "More.", "No.");
      await eventually(isAtEnd(b), true);
      await a.page.reload();
      await eventually(isAtEnd(a), true);
    });

    scenario("Stop works from either tab, at any point of a reply, and keeps the words so far", async () => {
      const shown = [];
      async function stop(tab, reply, ...texts) {
        await bothShow(...shown, ...texts);
        await tab.button("Stop").click();
        await reply.closed;
        shown.push(...texts, "interrupted");
        await bothShow(...shown);
        await a.idle();
      }
      await stop(a, await ask(a, "Before a word."), "Before a word.");
      const story = await ask(a, "In the text.");
      story.say("Once");
      await stop(b, story, "In the text.", "Once");
      const call = await ask(a, "In a call.");
      call.beginCall();
      call.say("Let me see.");
      await stop(b, call, "In a call.", "Let me see.");
      const said = await exchange(a, "Go on.", "The end.");
      assert.deepEqual(said, [...shown.filter((text) => text !== "interrupted"), "Go on."]);
    });

    scenario("/btw is answered in mid-reply, however it is typed, and stays out of the conversation", async () => {
      (await ask(a, "Plan my afternoon.")).callClock();
      const reply = await model.next();
      reply.say("First, lunch. ");
      const clock = `clock → ${reply.said.at(-1)}`;
      await bothShow("Plan my afternoon.", clock, "First, lunch. ");

      for (const [tab, typed] of [[a, "/btw how far?"], [b, " /BTW how far?"], [b, "/btw\nhow far?"]]) {
        const aside = await ask(tab, typed);
        assert.deepEqual(aside.messages.slice(0, reply.messages.length), reply.messages);
        assert.equal(aside.said[reply.said.length], "First, lunch. ");
        assert.equal(aside.said.at(-1), "how far?");
        aside.finish("As far as lunch.");
        await tab.page.getByLabel("Side answer").getByText("As far as lunch.").waitFor();
      }
      await a.type("/btw ");
      await a.alerts("Put a question after /btw.");
      reply.finish("Then a walk.");
      await bothShow("Plan my afternoon.", clock, "First, lunch. Then a walk.");
      await a.idle();
      const said = await exchange(a, "/btwixt is a word.", "No.");
      assert.deepEqual(said, [...reply.said, "First, lunch. Then a walk.", "/btwixt is a word."]);
    });

    scenario("a side answer shows its failure, and closing it cancels the question", async () => {
      const side = b.page.getByLabel("Side answer");
      await b.type("/btw anything?");
      await side.getByText("nothing to ask about yet").waitFor();
      await exchange(a, "Hello.", "Hi.");
      (await ask(b, "/btw who?")).fail(403, "Not allowed");
      await side.getByText("Not allowed").waitFor();
      for (const close of [() => b.button("Close").click(), () => b.box.press("Escape")]) {
        const aside = await ask(b, "/btw why?");
        aside.say("Well,");
        await side.getByText("Well,").waitFor();
        await close();
        await side.waitFor({ state: "detached" });
        await aside.closed;
      }
      await bothShow("Hello.", "Hi.");
    });

    scenario("conversations run side by side, each at its own address in the list", async () => {
      const listed = async () => (await b.page.locator("nav a:not(.new)").allTextContents()).slice(0, 2);
      const first = await ask(a, "About <cats>\nand more.");
      await b.page.getByRole("link", { name: "New conversation" }).click();
      await b.page.waitForURL((url) => url.pathname.startsWith("/c/") && url.href !== a.page.url());
      assert.deepEqual(await exchange(b, "About dogs.", "Woof."), ["About dogs."]);
      first.finish("Miaow.");
      await a.shows("About <cats>\nand more.", "Miaow.");
      await b.shows("About dogs.", "Woof.");
      await eventually(listed, ["About dogs.", "About <cats> and more."]);

      await b.page.getByRole("link", { name: "About <cats>" }).click();
      await b.page.waitForURL(a.page.url());
      await b.shows("About <cats>\nand more.", "Miaow.");
      await b.idle();
      await exchange(b, "Again.", "Purr.");
      await eventually(listed, ["About <cats> and more.", "About dogs."]);
    });

    scenario("on a phone the page fits, Enter makes a new line, and the list is behind a button", async () => {
      const viewport = { width: 360, height: 640 };
      const context = await browser.newContext({ viewport, hasTouch: true, isMobile: true });
      const phone = await openTab(context, a.page.url());
      await phone.type("w".repeat(200));
      assert.equal(await phone.box.inputValue(), `${"w".repeat(200)}\n`);
      await phone.button("Send").tap();
      (await model.next()).finish("m".repeat(200));
      for (const tab of [phone, a]) await tab.shows("w".repeat(200), "m".repeat(200));
      for (const part of ["html", ".transcript"]) {
        assert.equal(await phone.page.locator(part).evaluate((it) => it.scrollWidth), 360);
      }
      await phone.page.getByRole("navigation").waitFor({ state: "hidden" });
      await phone.button("Conversations").tap();
      await phone.page.getByRole("link", { name: "www" }).waitFor();
      await context.close();
    });

    test("other sites and bad input are refused, and no response has the key", async () => {
      async function status(method, path, headers, body) {
        const [response] = await once(request(app.url + path, { method, headers }).end(body), "response");
        return response.resume().statusCode;
      }
      const api = `/api/conversations/${crypto.randomUUID()}`;
      for (const headers of [{ host: "other.test" }, { origin: "http://other.test" }, { origin: "null" }]) {
        for (const path of ["/", "/api/conversations", `${api}/events`]) {
          assert.equal(await status("GET", path, headers), 403);
        }
        for (const action of ["prompt", "btw", "stop"]) {
          assert.equal(await status("POST", `${api}/${action}`, headers, "Hello."), 403);
        }
      }
      assert.equal(await status("POST", `${api}/prompt`, {}, " \n"), 400);
      assert.equal(await status("POST", `${api}/stop`), 409);
      assert.equal(await status("POST", "/api/conversations/..%2Fx/prompt", {}, "Hello."), 404);
      assert.equal(await status("POST", "/api/conversations/x/prompt", {}, "Hello."), 404);
      assert.match((await fetch(app.url)).headers.get("content-security-policy"), /frame-ancestors 'none'/);
      assert.ok(!app.served().includes(KEY));
    });

    // This is the last test, because it leaves the other server running.
    scenario("open tabs go on when the server is killed in mid-reply and its twin takes over", async () => {
      await exchange(a, "Hello.", "Hi.");
      (await ask(a, "Tell a story.")).say("Once");
      await bothShow("Hello.", "Hi.", "Tell a story.", "Once");
      await app.kill();
      await b.type("Go on.");
      await b.alerts("The server cannot be reached.");
      assert.equal(await b.box.inputValue(), "Go on.");
      await app.start(Object.values(SERVERS).find((other) => other !== command));
      await bothShow("Hello.", "Hi.", "Tell a story.", "Once", "interrupted");

      (await ask(a, "/btw of what?")).finish("Of a restart.");
      await a.page.getByText("Of a restart.").waitFor();
      assert.deepEqual(await exchange(b, "Go on.", "The end."), ["Hello.", "Hi.", "Tell a story.", "Once", "Go on."]);
      await bothShow("Hello.", "Hi.", "Tell a story.", "Once", "interrupted", "Go on.", "The end.");
    });
  });
}
