// The kernels that the tests call; sample.c has the same. Each argument pair is one more to offer.

import { Driver, Refused, Unsupported } from "../src/index.js";

process.stdout.write("flushed half line");

const driver = new Driver();
driver.fact("sample", "two\nlines");

function copy(call) {
  const { dtype } = call.spec("x");
  call.only("y", dtype);
  return call.input("x", dtype);
}

driver.reference("custom.copy", copy);
driver.kernel("sample", "copy", copy);
driver.kernel("sample", "swap", async (call) => ({
  first: call.input("a", "f32"),
  second: call.input("b", "i8"),
}));
driver.kernel("sample", "scale", ({ params }) => void params.number("x.scale"));
driver.kernel("sample", "lists", ({ params }) => ({
  floats: Float64Array.from(params.numbers("floats")),
  ints: BigInt64Array.from(params.bigints("ints")),
}));
driver.kernel("sample", "singles", ({ params }) => {
  params.only("mode", "plain");
  const numbers = [params.number("float"), params.integer("int")];
  return Float64Array.of(...numbers, params.flag("bool"), params.has("optional"));
});
driver.kernel("sample", "refuse", ({ params }) => {
  throw new Refused(params.text("text"));
});
driver.kernel("sample", "decline", ({ params }) => {
  throw new Unsupported(`<${params.text("text")}>`);
});
driver.kernel("sample", "fail", async ({ params }) => {
  throw new Error(`<${params.text("text")}>`);
});
driver.kernel("sample", "noisy", () => {
  console.log("buffered noise");
  process.stdout.write("raw noise\n");
});
driver.kernel("sample", "returns", (call) => {
  const x = call.input("x", "f32");
  const choices = {
    view: Float32Array.of(9, ...x).subarray(1),
    wider: Float64Array.from(x),
    shorter: x.subarray(1),
    list: [...x],
    nothing: undefined,
    surplus: { y: x, z: x },
  };
  return choices[call.params.text("what")];
});

for (let i = 2; i + 1 < process.argv.length; i += 2) {
  driver.kernel(process.argv[i], process.argv[i + 1], copy);
}
await driver.serve();
