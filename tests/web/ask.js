// An agent that makes one model call, asks a side question about it, and tries to open a log file.
import { Log, Tap } from "sidelog";

export async function ask(modelUrl, logPath) {
  const tap = new Tap();
  const body = JSON.stringify({ model: "m", stream: true, messages: [{ role: "user", content: "Fix the tests." }] });
  const reply = await tap.fetch(modelUrl, { method: "POST", headers: { "content-type": "application/json" }, body });
  await reply.text();

  let answer = "";
  for await (const piece of tap.ask("What is left?")) answer += piece;
  const file = await Log.open(logPath).then(
    (log) => log.info().format,
    (error) => error.message,
  );
  return { answer, file };
}
