// Compiles the WebAssembly module for `sidelog/web`.
import embedded from "./embedded.js";

function compile(characters: string): WebAssembly.Module {
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return new WebAssembly.Module(bytes);
}

export default embedded === undefined ? undefined : compile(embedded);
