// The list of conversations: a file for each, named by its id, which holds its title and is touched by every prompt.
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { FOLDER } from "./settings.js";

const TITLES = join(FOLDER, "titles");
const TITLE_LENGTH = 80;

mkdirSync(TITLES, { recursive: true, mode: 0o700 });

/** Moves a conversation to the top of the list. Its first prompt is its title. */
export function touch(id: string, prompt: string): void {
  const file = join(TITLES, id);
  const title = [...prompt.trim().replace(/\s+/g, " ")].slice(0, TITLE_LENGTH).join("");
  if (!existsSync(file)) writeFileSync(file, title);
  utimesSync(file, new Date(), new Date());
}

export function latestFirst(): { id: string; title: string }[] {
  return readdirSync(TITLES)
    .map((id) => ({ id, touched: statSync(join(TITLES, id)).mtimeMs }))
    .sort((a, b) => b.touched - a.touched)
    .map(({ id }) => ({ id, title: readFileSync(join(TITLES, id), "utf8") }));
}
