// Runs first in each Node process of a test. The flags come first, since V8 takes compiled code only under the flags
// that it was made with.
require("node:v8").setFlagsFromString(process.env.QUICK_START_FLAGS);
require("node:module").enableCompileCache(process.env.QUICK_START_CACHE);
require("./cache-scripts.cjs");
