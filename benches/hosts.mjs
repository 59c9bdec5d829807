// The two JavaScript packages, as built in this checkout.

export async function load(host) {
  if (host === "node") return import("../bindings/node/dist/node/js/index.js");
  const wasm = await import("../bindings/wasm/dist/wasm/js/index.js");
  await wasm.init();
  return wasm;
}

export async function printTimed(work) {
  const started = performance.now();
  const result = await work();
  const seconds = (performance.now() - started) / 1000;
  const answer = ArrayBuffer.isView(result) ? Array.from(result) : result;
  console.log(JSON.stringify({ seconds, answer }));
}
