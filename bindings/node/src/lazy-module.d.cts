/** Compiles the WebAssembly module, if the package has one. scripts/web.js writes the file. */
declare function compileWasm(): object | undefined;
export = compileWasm;
