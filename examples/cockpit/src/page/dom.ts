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

/** Keeps `pane` at its end as `content` grows, unless the reader has scrolled up. */
export function followEnd(
  pane: HTMLElement,
  content: HTMLElement,
  onChange?: (following: boolean) => void,
): () => void {
  let following = true;
  let top = 0;
  const toEnd = () => {
    pane.scrollTo({ top: pane.scrollHeight });
    top = pane.scrollTop;
  };
  pane.addEventListener("scroll", () => {
    // Growth also leaves the end out of sight for a moment; only a move upwards means that the reader has left.
    following = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 8 || (following && pane.scrollTop >= top);
    top = pane.scrollTop;
    onChange?.(following);
  });
  // What the reader opens should stay where it is.
  content.addEventListener("click", ({ target }) => {
    if (pane.scrollTop > 0 && (target as Element).closest("details:not([open]) > summary"))
      onChange?.((following = false));
  });
  const observer = new ResizeObserver(() => following && toEnd());
  observer.observe(pane);
  observer.observe(content);
  return () => {
    following = true;
    toEnd();
  };
}
