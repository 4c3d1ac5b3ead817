// The host serves this library's browser build under the name of this file.
export { default } from "markdown-it";
