/** The WebAssembly module with a character for each byte, if the package has one. scripts/web.js writes the file. */
declare const embedded: string | undefined;
export default embedded;
