import { ask } from "./ask.js";

ask(...process.argv.slice(2)).then((asked) => console.log(JSON.stringify(asked)));
