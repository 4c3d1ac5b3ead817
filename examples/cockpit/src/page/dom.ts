// How the page makes elements, Markdown aside. Strings become text nodes, so nothing in a log is ever read as markup.

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** One line that opens to show more. */
export function fold(className: string, summary: (Node | string)[], ...body: Node[]): HTMLDetailsElement {
  return element("details", className, element("summary", "", ...summary), ...body);
}

export function byId<T extends HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export function count(n: number, noun: string): string {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/** A time of day, with its date unless that is today's. */
export function when(time: number): string {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  return new Date(time).toLocaleString(undefined, { dateStyle: isToday ? undefined : "medium", timeStyle: "short" });
}

const own = new URLSearchParams(location.search);

/** The session that the page's address names. Empty, it is the one that the host was started on. */
export const session = own.get("session") ?? "";

/** The address of one of the host's routes, with the token from the page's own address. */
export function address(path: string, query: Record<string, string> = {}): string {
  return `${path}?${new URLSearchParams({ token: own.get("token") ?? "", ...query })}`;
}

/** The JSON that a route gives. A refusal is thrown with the host's sentence. */
export async function get<T>(url: string, init?: RequestInit): Promise<T> {
  const response = await fetch(url, init).catch(() => Promise.reject(new Error("The host cannot be reached.")));
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as T;
}

/** Leaves an element alone if it has that text already, which keeps a selection in it. */
export function setText(target: Element, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}

/** Makes `children` those of `parent`. Only an element whose place has changed is moved, since a move loses the focus. */
export function arrange(parent: Element, children: Element[]): void {
  for (const old of [...parent.children]) if (!children.includes(old)) old.remove();
  const focused = document.activeElement as HTMLElement;
  children.forEach(
    (child, nth) => parent.children[nth] === child || parent.insertBefore(child, parent.children[nth] ?? null),
  );
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}
