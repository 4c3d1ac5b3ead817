// The conversation. It follows the latest words, unless the person has scrolled up to read.
import { type ReactNode, useEffect, useRef } from "react";

const NEAR_END_PX = 40;

/** It goes back to the end whenever `jumps` changes. */
export function Transcript({ children, jumps }: { children: ReactNode; jumps: number }) {
  const scroller = useRef<HTMLDivElement>(null);

  useEffect(() => {
    const box = scroller.current;
    if (!box) return;
    // The end as it was before the last change of size. Whoever is still there wants to see the new one.
    let end = 0;
    const observer = new ResizeObserver(() => {
      const wasAtEnd = box.scrollTop >= end - NEAR_END_PX;
      end = box.scrollHeight - box.clientHeight;
      if (wasAtEnd) box.scrollTop = end;
    });
    for (const element of [box, ...box.children]) observer.observe(element);
    return () => observer.disconnect();
  }, [jumps]);

  return (
    <div className="transcript" role="log" tabIndex={0} ref={scroller}>
      <div>{children}</div>
    </div>
  );
}
