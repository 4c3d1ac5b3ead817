// Puts the WebAssembly module into dist/. It is carried inside JavaScript, which every bundler handles as it is, and is
// compiled without `await`, which not every bundle may have at its top level.
import { cpSync, renameSync, writeFileSync } from "node:fs";

/**
 * A character for each byte compresses almost as the bytes do. Base64 would be a third larger.
 * @param {Buffer} bytes
 */
function stringLiteral(bytes) {
  return `"${bytes.toString("latin1").replace(/["\\\r\n]/g, (special) => JSON.stringify(special).slice(1, -1))}"`;
}

/**
 * @param {URL} dist
 * @param {Buffer} [wasm]
 */
export function finishWeb(dist, wasm) {
  const at = (path) => new URL(path, dist);
  const write = (path, code) => writeFileSync(at(path), `${code}\n`);

  for (const ending of ["js", "d.ts"]) renameSync(at(`web/runtime.web.${ending}`), at(`web/runtime.${ending}`));

  // Edge runtimes compile nothing at run time, so they get a copy of the code that imports the module their way.
  cpSync(at("web"), at("edge"), { recursive: true, filter: (path) => !path.endsWith(".d.ts") });
  if (wasm) writeFileSync(at("edge/sidelog.wasm"), wasm);
  write("edge/module.web.js", wasm ? 'export { default } from "./sidelog.wasm?module";' : "export default undefined;");

  write("web/embedded.js", `export default ${wasm && stringLiteral(wasm)};`);

  // Node reads the large file only when it has to fall back on it.
  const compiled = wasm && `new WebAssembly.Module(Buffer.from("${wasm.toString("base64")}", "base64"))`;
  write("embedded.cjs", `module.exports = ${compiled};`);
  write("lazy-module.cjs", 'module.exports = () => require("./embedded.cjs");');
}
