// A module hook. The host's storage imports Zstandard from `node:zlib` even when compression is off, as it is here.
const zlib = `
  export { constants } from "node:zlib";
  const off = () => { throw new Error("these tests store logs uncompressed"); };
  export { off as createZstdDecompress, off as zstdCompress, off as zstdDecompress, off as zstdDecompressSync };`;

export function resolve(specifier, context, next) {
  const fromStorage = specifier === "node:zlib" && context.parentURL.includes("/dsh-session-persistence-jsonl/");
  return next(fromStorage ? `data:text/javascript,${encodeURIComponent(zlib)}` : specifier, context);
}
