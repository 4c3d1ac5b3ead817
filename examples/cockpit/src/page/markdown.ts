// A model's Markdown. HTML in it stays text, a picture is only a link, and a link goes to the web or nowhere.
import { element } from "./dom.js";
import MarkdownIt from "./markdown-it.js";

const parser = new MarkdownIt({ html: false, breaks: true }).disable("image");
parser.validateLink = (url) => /^https?:\/\//i.test(url);

export function markdown(text: string): HTMLElement {
  const root = element("div", "markdown");
  root.innerHTML = parser.render(text).trimEnd();
  for (const link of root.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  return root;
}
