// Runs a program built for wasm32-unknown-unknown, and prints what it prints.

import { readFileSync } from "node:fs";

const print = (start, length) => {
  const bytes = new Uint8Array(instance.exports.memory.buffer, start >>> 0, length);
  console.log(new TextDecoder().decode(bytes));
};
const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]), {
  host: { print },
});
process.exitCode = instance.exports.main(0, 0);
