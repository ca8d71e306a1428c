// A test's pi lives for a second or two, which is too short for V8's optimizer to earn the tenth of the time that it takes.
require("node:v8").setFlagsFromString("--no-turbofan --no-wasm-tier-up --no-wasm-dynamic-tiering");
