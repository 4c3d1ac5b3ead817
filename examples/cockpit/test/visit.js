// A user in Chromium, for the suites that have a real agent or a real server: visit.js SEEN QUESTION [OPTION...]
// It starts the cockpit, opens this directory's first session if there is one, waits to see SEEN, and asks QUESTION.
// Then it prints the status line, the answer and any complaint, as JSON.
import { ask, host, launch, open } from "./support.js";

const [seen, question, ...options] = process.argv.slice(2);
const cleanups = [];
const run = { after: (cleanup) => cleanups.unshift(cleanup) };
const browser = await launch();
try {
  const { url, at } = await host(run, options, process.env, process.cwd());
  const page = await open(run, browser, url);
  const session = (await (await fetch(at("sessions"))).json()).find((it) => !it.isFirst);
  if (session) await page.goto(at("", { session: session.id }));
  await page.locator("main").getByText(seen).filter({ visible: true }).first().waitFor();
  await ask(page, question);
  await page.locator('#submit:text("Follow up"), #error:not(:empty)').first().waitFor();
  const texts = (selector) => page.locator(selector).allTextContents();
  const [[activity], answers, errors] = await Promise.all(
    ["#activity", "aside .assistant", "#error:not(:empty)"].map(texts),
  );
  console.log(JSON.stringify({ activity, answers, errors }));
} finally {
  for (const cleanup of cleanups) await cleanup();
  await browser.close();
}
