// Keeping the reader's place in a pane, as it grows and as Tab moves through it.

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

/** Tab would take a reader who has scrolled to the pane's first link or card, however far away. Takes one in sight. */
export function keepTabInSight(pane: HTMLElement, after: HTMLElement): void {
  const isInSight = (item: Element) => {
    const [{ top, bottom }, frame] = [item.getBoundingClientRect(), pane.getBoundingClientRect()];
    return item !== pane && pane.contains(item) && bottom > frame.top && top < frame.bottom && item.checkVisibility();
  };
  let [step, top] = [0, 0];
  addEventListener("keydown", ({ key, shiftKey }) => {
    [step, top] = [key !== "Tab" ? 0 : shiftKey ? -1 : 1, pane.scrollTop];
  });
  addEventListener("pointerdown", () => (step = 0));
  pane.addEventListener("focusin", ({ target, relatedTarget }) => {
    if (!step || target === pane) return;
    // The browser has already scrolled to `target`, so look from where the reader was.
    const scrolled = pane.scrollTop;
    pane.scrollTop = top;
    if ([target, relatedTarget].some((it) => it && isInSight(it as Element))) return void (pane.scrollTop = scrolled);
    const seen = [...pane.querySelectorAll<HTMLElement>("summary, a")].filter(isInSight);
    (step > 0 ? (seen[0] ?? after) : (seen.at(-1) ?? pane)).focus({ preventScroll: true });
  });
}
