// The host is written for Node 22. This gives it what Node 20 lacks.
import { register } from "node:module";

Promise.withResolvers ??= function () {
  const resolvers = {};
  resolvers.promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }));
  return resolvers;
};

register("./without-zstd.js", import.meta.url);
