// Runs a WASI program in Node, with the current folder as its own: node run_wasi.mjs PROGRAM ARGUMENT...
import { readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";

setFlagsFromString("--no-turbo-fast-api-calls"); // With them, Node's WASI can corrupt the heap once memory grows.
process.removeAllListeners("warning"); // Node calls its WASI experimental.
const { WASI } = await import("node:wasi");
const args = process.argv.slice(2);
const wasi = new WASI({ version: "preview1", args, preopens: { ".": "." }, returnOnExit: true });
const { instance } = await WebAssembly.instantiate(readFileSync(args[0]), wasi.getImportObject());
process.exitCode = wasi.start(instance);
