"use client";
import { useEffect, useState } from "react";
import { deriveDisplay } from "sidelog/web";

const events = ["Hello, ", "page"].map((text, offset) => ({ kind: "message", role: "assistant", text, offset }));

export default function Page() {
  const [text, setText] = useState("");
  // In an effect, so that it is the browser that folds.
  useEffect(() => setText(deriveDisplay(events)[0].text), []);
  return <p>{text}</p>;
}
