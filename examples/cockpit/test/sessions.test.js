// What the page says of sessions and of their calls, and how a keyboard moves through it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { after, test } from "node:test";
import { Home } from "./agent.js";
import { eventually, host, launch, open } from "./support.js";

const browser = await launch();
after(() => browser.close());

const RED_SQUARE =
  "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAIAAABLbSncAAAAEklEQVR4nGP4z8CAFWEXHbQSACj/P8Fu7N9hAAAAAElFTkSuQmCC";
const picture = { type: "image", source: { type: "base64", media_type: "image/png", data: RED_SQUARE } };
const call = (id, name, input) => [{ type: "tool_use", id, name, input }];
const result = (id, content, is_error) => [{ type: "tool_result", tool_use_id: id, content, is_error }];

const has = (page, selector, expected) =>
  eventually(async () => assert.deepEqual(await page.locator(selector).allTextContents(), expected));

async function visit(t, home, log, options) {
  return open(t, browser, (await host(t, [log], { HOME: home.HOME }, home.cwd)).url, options);
}

/** A process that stands for an agent's. */
function agentProcess(t) {
  const child = spawn("sleep", ["600"]);
  t.after(() => child.kill());
  return { pid: child.pid, end: () => (child.kill(), once(child, "close")) };
}

test("the list follows agents that start and end, and shows their agent and state even on a phone", async (t) => {
  const [home, agent, title] = [new Home(), agentProcess(t), "A very long first prompt. ".repeat(3).trim()];
  const page = await visit(t, home, home.session("old", "Old.", "Done."), { viewport: { width: 360, height: 700 } });
  await has(page, "#sessions a", ["claude-code · ended · Old."]);
  home.session("new", title);
  home.announce("new", agent.pid, "busy");
  await has(page, "#sessions a", ["claude-code · ended · Old.", `claude-code · working · ${title}`]);
  await agent.end();
  await has(page, "#sessions a", ["claude-code · ended · Old.", `claude-code · ended · ${title}`]);

  await page.click("#session");
  for (const item of await page.locator("#session, #sessions a").all()) {
    const { x, width } = await item.boundingBox();
    assert.ok(x >= 0 && width > 300 && x + width <= 360, `${x} + ${width}`);
  }
});

test("a session and its open call show that it works, waits for permission, has died or has finished", async (t) => {
  const [home, agent] = [new Home(), agentProcess(t)];
  const open = ["Clean up.", call("c", "Bash", { command: "rm -r build" })];
  home.announce("s", agent.pid, "busy");
  const page = await visit(t, home, home.session("s", ...open), { locale: "en-GB", timezoneId: "UTC" });
  const shows = (...expected) => has(page, "#activity, .tool .state", expected);
  await shows("Working", "running");
  home.announce("s", agent.pid, "waiting", "permission prompt");
  await shows("Waiting for you: permission prompt", "waiting");
  await agent.end();
  await shows("Ended, last active 4 Mar 2025, 12:00", "no result");

  // This log, as many do, has no line that ends its turn.
  home.session("s", ...open, result("c", "Removed."), "It is clean.");
  home.announce("s", agentProcess(t).pid, "idle");
  await shows("Idle, last active 4 Mar 2025, 12:00", "done");
});

test("closed cards show the changed lines, the failure, the steps and the picture", async (t) => {
  const home = new Home();
  const [same, passes] = ["same\n".repeat(3), "ok\n".repeat(40)];
  const todos = [
    { content: "Round it", status: "completed" },
    { content: "Test it", status: "in_progress" },
  ];
  const log = home.session(
    "s",
    [picture],
    call("e", "Edit", { file_path: "total.py", old_string: `${same}1.005\n`, new_string: `${same}1.01\n` }),
    result("e", "Edited."),
    call("t", "Bash", { command: "npm test" }),
    result("t", `${passes}FAIL refunds`, true),
    call("p", "TodoWrite", { todos }),
    result("p", "Noted."),
    call("r", "Read", { file_path: "dot.png" }),
    result("r", [picture]),
  );
  const page = await visit(t, home, log);
  await page.locator(".tool img").scrollIntoViewIfNeeded();
  const seen = await page.locator(".tool .gist").allInnerTexts();
  assert.deepEqual(
    seen.slice(0, 3).map((text) => text.trim()),
    ["-1.005\n+1.01", `${"ok\n".repeat(5)}FAIL refunds`, "Round it\nTest it"],
  );
  const widths = () => page.$$eval("main img", (images) => images.map((image) => image.naturalWidth));
  await eventually(async () => assert.deepEqual(await widths(), [8, 8]));
});

test("a half-typed question survives a reload, Tab stays in sight, and arrows open no session", async (t) => {
  const home = new Home();
  const steps = Array.from({ length: 40 }, (_, nth) => [
    call(`c${nth}`, "Bash", { command: `step ${nth}` }),
    result(`c${nth}`, "ok"),
  ]);
  home.session("other", "Other.", "Elsewhere.");
  const page = await visit(t, home, home.session("s", "Go.", ...steps.flat(), "The end."));
  await page.fill("#question", "Why did it");
  await eventually(async () => assert.match(await page.evaluate(() => sessionStorage["side:s"]), /Why did it/));
  await page.reload();
  await eventually(async () => assert.equal(await page.inputValue("#question"), "Why did it"));

  await page.getByText("The end.").waitFor();
  await page.locator("#sessions a").nth(1).waitFor({ state: "attached" });
  const [address, focused] = [page.url(), () => page.evaluate(() => document.activeElement.textContent)];
  await page.keyboard.press("Tab");
  for (const key of ["ArrowDown", "ArrowDown"]) await page.keyboard.press(key);
  assert.deepEqual([await focused(), page.url()], ["claude-code · ended · Other.", address]);

  const top = () => page.$eval("#pane", (pane) => pane.scrollTop);
  const before = await top();
  for (const key of ["Escape", "Tab", "Tab"]) await page.keyboard.press(key);
  assert.match(await focused(), /^Bashstep 3\d/);
  assert.ok(before > 1000 && Math.abs((await top()) - before) < 100, `${before} to ${await top()}`);
});
